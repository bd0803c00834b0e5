"""`cut-graph`: a term of the loss has been through `.item()`, `.data` or `torch.tensor`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from autofix_transforms import statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.forms import Syntax
from autofix_transforms.keep_graph import cut_operand, keep_graph

from autofix.flow.slices import inputs
from autofix.model.edit import Candidate, Option
from autofix.model.flow import Use
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context


@dataclass(frozen=True)
class _Losses:
    """Where values that a loss is computed from have lost their graph."""

    cuts: dict[Place, list[Place]]
    """Each with the places at which its value is then made a tensor, or a number, again."""

    @classmethod
    def behind(cls, context: Context, backward: Stack) -> _Losses:
        event = context.flow.running(
            backward, context.fault.call.time if context.fault.call else context.tapped_plan.taps[-1]
        )
        if event is None:
            return cls._from_the_source(context, backward)
        cuts: dict[Place, list[Place]] = {}
        seen: set[Use] = set()
        pending = [(use, list[Place]()) for use in event.uses if not use.around]
        while pending:
            use, rewraps = pending.pop()
            if use in seen:
                continue
            seen.add(use)
            place = context.place_of(use)
            is_undoable = cut_operand(place.node) is not None and not use.value.nodes
            if is_undoable and any(part.value.is_live for part in use.parts):
                cuts[place] = list(dict.fromkeys([*cuts.get(place, ()), *rewraps]))
            else:
                pending += [(earlier, rewraps + [place] * is_undoable) for earlier in inputs(context.flow, use)]
        return cls(dict(sorted(cuts.items(), key=lambda item: item[0].span)))

    @classmethod
    def _from_the_source(cls, context: Context, backward: Stack) -> _Losses:
        cuts: dict[Place, list[Place]] = {}
        for escape in filter(None, context.survey.escapes):
            leaving, call = context.code.forked(escape, backward)
            if leaving.statement in (call.statement, *slices.feeding(call.source, call.node)):
                cuts[context.code.place(escape[-1]).value] = []
        return cls(cuts)


def option(context: Context, reading: Reading) -> Option:
    return find(context, reading, context.fault.stack) or _without_a_cut(context)


def find(context: Context, reading: Reading, backward: Stack, detaches_count: bool = True) -> Option | None:
    call, found = context.code.place(backward[-1]), _Losses.behind(context, backward)
    # Beside another cut, a `.detach()` is a constant on purpose.
    slips = [cut for cut in found.cuts if names.last_name(getattr(cut.node, "func", None)) != "detach"]
    cuts = every = slips or list(found.cuts)
    if not cuts or not (slips or detaches_count):
        return None
    if reading.escape:
        escape = context.code.place(reading.escape[-1])
        cuts = [
            cut for cut in every if cut.node is escape.node or (not reading.escape[-1].precise and escape.holds(cut))
        ]
    if not cuts or (reading.escape and len(every) == 1):
        return _without_a_cut(context)
    finding = Finding(
        kind="cut-graph",
        message=f"{cuts[0].quote} keeps the value of a loss term but drops its graph",
        detail="From there on it is a plain number, so no gradient can reach the parameters behind it.",
        culprit=cuts[0].span,
        culprit_note="the graph ends here",
        related=context.related("fails", backward, "has nothing to go back through"),
    )

    def candidates() -> Iterator[Candidate]:
        undone = list(dict.fromkeys([*cuts, *(rewrap for cut in cuts for rewrap in found.cuts[cut])]))
        changes: list[Change] = [(one, keep_graph(one.source, one.node, _takes_a_list(context, one))) for one in undone]
        flags = [each for each in call.source.simple_statements(call.scope) if _forces_gradient(call, each)]
        changes.append((call, statements.remove(call.source, flags)))
        yield candidate(
            f"keep the graph on {lines(undone)}",
            changes,
            f"the loss is meant to train through {listed(each.quote for each in cuts)}",
        )

    quoted = listed(each.quote for each in cuts)
    answer = f"Only {quoted}: the others are constants on purpose." if reading.escape else "All of them."
    question = f"Values lose their graph on {lines(every)}. Through which of them should the loss train?"
    return Option(finding, candidates, answer, question)


def _takes_a_list(context: Context, cut: Place) -> bool:
    return any(part.value.kind == "container" for use in context.uses_of(cut) for part in use.parts)


def _forces_gradient(call: Place, statement: Syntax) -> bool:
    """`loss.requires_grad = True`, which silences the error and fails once the loss has its graph back."""
    flags = {f"{name}.requires_grad" for name in names.reads(call.source, call.node)}
    return bool(names.binds(call.source, statement) & flags)


def _without_a_cut(context: Context) -> Option:
    call = context.code.place(context.fault.stack[-1])
    finding = Finding(
        kind="cut-graph",
        message="the loss does not depend on any tensor that requires a gradient",
        detail="Look for a `no_grad` block, frozen parameters, or an operation without a slope, such as `argmax`.",
        culprit=call.span,
        culprit_note="has nothing to go back through",
    )
    return Option(finding)
