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

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Variable
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import inplace
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations import copy


def option(context: Context, reading: Reading) -> Option:
    write, writes = inplace.refused_writes(context)
    target = written_by(write.node)
    name = names.dotted(names.root(target)) if target is not None else None
    is_copy = _is_untrained_copy(context, write, name)
    in_forward = not is_copy and (_is_differentiable_update(context, write) or _is_in_forward(context, write))
    is_local = in_forward and (name is None or _is_local_alias(context, write, name))
    carries_gradient = in_forward and _carries_gradient(context, write, name)
    is_used = forms.is_call(write.node) and not forms.is_bare(write.statement)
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
        if is_used and in_forward:
            return  # what is computed from its result would lose its gradient
        if (not carries_gradient and name is not None) or not in_forward:
            run = [write.statement] if in_forward else _with_following_writes(write)
            assumes = "the write sets or updates the parameter, and is not itself to be differentiated"
            title = f"put {lines(map(write.at, run))} under `no_grad`"
            yield candidate(title, [(write, no_grad(write.source, run))], assumes)

    if reading.meaning == "lasting":
        return Option(finding, lasting, "The write changes the parameter itself, and lasts.")
    return Option(finding, temporary, "The write only affects this forward pass.")


def _is_untrained_copy(context: Context, write: Place, name: str | None) -> bool:
    """Whether a loop over two networks writes a trained one into one that no optimizer holds, as an average does."""
    leaves = {each.text: each.optimizer for each in context.variables("leaf", depth=len(context.fault.stack) - 1)}
    paired = {names.dotted(each) for loop in write.loops[:1] for each in names.targets(loop)}
    sources = names.reads(write.source, write.statement) & paired
    return (
        name in paired and leaves.get(name or "", 0) is None and any(leaves.get(each) is not None for each in sources)
    )


def _is_differentiable_update(context: Context, write: Place) -> bool:
    """Whether it steps along a gradient from `create_graph=True`, as the inner loop of meta-learning does."""
    inner = {call.stack for call in context.run.backwards.values() if not call.accumulates}
    gradients = [
        each for each in context.variables("tensor", depth=len(context.fault.stack) - 1) if each.stack in inner
    ]
    return any(
        names.is_within(each.text, name) for each in gradients for name in names.reads(write.source, write.statement)
    )


def _is_in_forward(context: Context, write: Place) -> bool:
    """Whether the write comes ahead of a backward call in every iteration, not once at the start or after the call."""
    if any("grad" in name.split(".") for name in names.reads(write.source, write.statement)):
        return False
    if context.fault.in_forward:
        return True
    for place in map(context.code.place, reversed(context.fault.stack)):
        whole = place.at(place.scope)
        calls = [call for call in whole.calls("backward", "grad") if call.scope is place.scope]
        repeated = [call for call in calls if all(place.at(loop).holds(place) for loop in call.loops)]
        if repeated and (repeated[0].loops or forms.is_function(place.scope)):
            return place.precedes(repeated[0])
    return False


def _is_local_alias(context: Context, write: Place, name: str) -> bool:
    """Whether rebinding the name leaves the parameter in place for the next iteration."""
    if "." in name:
        return False
    defined = slices.definitions(write.source, name, write.node)
    if any(forms.is_for(each) for each in defined):
        return not any(
            write.at(each.iter).calls("parameters", "named_parameters") for each in defined if forms.is_for(each)
        )
    if write.loops and any(
        slices.is_carried(write.source, name, loop) for loop in write.loops if write.at(loop).calls("backward")
    ):
        return False
    return name in names.parameters(write.scope) or any(forms.is_assignment(each) for each in defined)


def _updates_each_entry(write: Place, name: str | None) -> forms.Loop | None:
    """The loop whose variable is written and not read again, so that only the sequence can show the write."""
    loop = next((each for each in write.loops if name in map(names.dotted, names.targets(each))), None)
    if not forms.is_for(loop) or not (forms.is_bare(write.statement) or forms.is_augmented(write.statement)):
        return None
    return None if inplace.is_read_after(write, name or "", loop) else loop


def _carries_gradient(context: Context, write: Place, name: str | None) -> bool:
    depth = len(context.fault.stack) - 1
    live: list[Variable] = context.variables("tensor", "leaf", depth=depth)
    read = {each for each in names.reads(write.source, write.statement) if each not in (name, "self")}
    read = {each for each in read if not _measures_only(write, each, name)}
    return any(names.is_within(variable.text, each) for variable in live for each in read)


def _measures_only(write: Place, local: str, parameter: str | None) -> bool:
    """Whether a local comes from the parameter alone, as the norm by which a projection divides does."""
    made = slices.definitions(write.source, local, write.node)
    sources = {name for each in made for name in names.reads(write.source, each)}
    return "." not in local and sources - {"torch", "True", "False", "None"} == {parameter}


def _with_following_writes(write: Place) -> list[Statement]:
    """Its neighbours that update other parameters in the same way would each fail next."""

    def is_write(statement: Statement) -> bool:
        found = inplace.writes_at(write.at(statement)) if forms.is_simple(statement) else []
        targets = [names.dotted(names.root(target)) or "" for each in found if (target := written_by(each.node))]
        if not targets or any(".grad" in each for each in targets):
            return False
        uses_gradient = {".grad" in write.source.code(each) for each in (statement, write.statement)}
        same_form = type(statement) is type(write.statement) and len(uses_gradient) == 1
        return same_form or set(targets) <= names.writes(write.source, write.statement)

    siblings = write.source.siblings(write.statement)
    return [write.statement, *itertools.takewhile(is_write, siblings[siblings.index(write.statement) + 1 :])]
