"""`inplace-leaf`: a write to a parameter while autograd is recording."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms.analysis import forms, names, slices
from autofix_transforms.analysis.source import Statement
from autofix_transforms.no_grad import no_grad
from autofix_transforms.out_of_place import written_by
from autofix_transforms.rebuild_list import rebuild_list

from autofix.flow.writing import Written, written_into
from autofix.model.edit import Candidate, Option
from autofix.model.flow import Use
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import inplace
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations import copy


def option(context: Context, reading: Reading) -> Option:
    write, writes = inplace.refused_writes(context)
    target = written_by(write.source, write.node)
    root = names.root(target) if target is not None else None
    name = names.dotted(root)
    uses = context.uses_of(write.at(root)) if root else []
    leaf = next((use for use in reversed(uses) if use.event is context.failing_event), None)
    value = written_into(context.flow, leaf) if leaf else _from_the_variables(context, write, name)
    is_copy = value.is_from_trained and leaf is not None and _is_a_loop_variable(leaf)
    in_forward = value.is_differentiable or (not is_copy and not value.is_a_gradient and _is_in_forward(context))
    is_local = in_forward and (name is None or _is_local_alias(write, name, leaf))
    carries_gradient = in_forward and (value.carries_gradient or value.is_differentiable)
    is_used = in_forward and forms.is_call(write.node) and forms.is_an_operand(write.source, write.node)
    unclear = in_forward and not is_local and carries_gradient
    finding = Finding(
        kind="inplace-leaf",
        message=f"{write.quote} writes straight into a tensor that "
        + ("requires a gradient" if is_copy else "is being trained"),
        detail=(
            "The value written needs a gradient of its own. Only you can say whether the write should last"
            " (then nothing can learn from it) or hold for this forward pass alone."
            if unclear
            else "Autograd would have to record the write, and then the tensor would no longer be a parameter."
        ),
        culprit=write.span,
        culprit_note="writes to a parameter",
    )

    def temporary() -> Iterator[Candidate]:
        assumes = "the change is meant for this forward pass only, not for the parameter itself"
        if is_local and forms.is_for(loop := _updates_each_entry(write, name)):
            rewrite = rebuild_list(write.source, write.node, loop)
            yield candidate(f"build a new list on {write.at(loop).where}", [(write, rewrite)], assumes)
        elif is_local or is_used:
            yield from (replace(each, assumes=assumes) for each in inplace.flipped(writes))
            yield from inplace.out_of_place_writes(writes, assumes)
            yield from copy.for_writer(context, context.fault.stack, None, assumes)

    def lasting() -> Iterator[Candidate]:
        if is_used:
            return  # what is computed from its result would lose its gradient
        if (not carries_gradient and name is not None) or not in_forward:
            run = [write.statement] if in_forward else _with_following_writes(context, write)
            assumes = "the write sets or updates the parameter, and is not itself to be differentiated"
            title = f"put {lines(map(write.at, run))} under `no_grad`"
            yield candidate(title, [(write, no_grad(write.source, run))], assumes)
            # A lambda has no room for a `with`, but its caller has.
            if (
                len(context.fault.stack) > 1
                and not in_forward
                and forms.is_bare((caller := context.failing(-2)).statement)
            ):
                rewrite = no_grad(caller.source, [caller.statement])
                yield candidate(f"put {caller.where} under `no_grad`", [(caller, rewrite)], assumes)

    if reading.meaning == "lasting":
        return Option(finding, lasting, "The write changes the parameter itself, and lasts.")
    return Option(finding, temporary, "The write only affects this forward pass.")


def _from_the_variables(context: Context, write: Place, name: str | None) -> Written:
    """Without taps, only the statement's own variables tell."""
    read = names.reads(write.source, write.statement) - {name, "self"}
    live = context.variables("tensor", "leaf", depth=len(context.fault.stack) - 1)
    return Written(any(names.touches([variable.text], read) for variable in live), f"{name}.grad" in read)


def _is_a_loop_variable(use: Use) -> bool:
    return use.source is not None and use.source.loop is not None


def _is_in_forward(context: Context) -> bool:
    """Whether the write comes ahead of a backward call in every iteration, not once at the start or after the call."""
    if context.fault.in_forward:
        return True
    for place in map(context.code.place, reversed(context.fault.stack)):
        calls = [call for call in place.at(place.scope).calls("backward", "grad") if call.scope is place.scope]
        repeated = [call for call in calls if all(place.at(loop).holds(place) for loop in call.loops)]
        if repeated and (repeated[0].loops or forms.is_function(place.scope)):
            return place.precedes(repeated[0])
    return False


def _is_local_alias(write: Place, name: str, leaf: Use | None) -> bool:
    """Whether rebinding the name leaves the parameter in place for the next iteration."""
    if "." in name:
        return False
    defined = slices.definitions(write.source, name, write.node)
    if any(map(forms.is_for, defined)):
        looped = leaf.source.loop.uses if leaf and leaf.source and leaf.source.loop else []
        return not any(use.value.kind == "module" for use in looped)
    training = (loop for loop in write.loops if write.at(loop).calls("backward"))
    if any(slices.is_carried(write.source, name, loop) for loop in training):
        return False
    return name in names.parameters(write.scope) or any(map(forms.is_assignment, defined))


def _updates_each_entry(write: Place, name: str | None) -> forms.Loop | None:
    """The loop whose variable is written and not read again, so that only the sequence can show the write."""
    loop = next((loop for loop in write.loops if name in map(names.dotted, names.targets(loop))), None)
    if not forms.is_for(loop) or not (forms.is_bare(write.statement) or forms.is_augmented(write.statement)):
        return None
    return None if inplace.is_read_after(write, name or "", loop) else loop


def _with_following_writes(context: Context, write: Place) -> list[Statement]:
    """Its neighbours that write to parameters too would each fail next."""
    leaves = {leaf.text for leaf in context.variables("leaf", depth=len(context.fault.stack) - 1)}

    def is_write(statement: Place) -> bool:
        found = inplace.writes_at(statement) if forms.is_simple(statement.node) else []
        targets = [written_by(write.source, other.node) for other in found]
        return bool(targets) and all(target and names.dotted(names.root(target)) in leaves for target in targets)

    later = (statement for statement in write.siblings if write.whole.precedes(statement))
    return [write.statement, *(statement.statement for statement in itertools.takewhile(is_write, later))]
