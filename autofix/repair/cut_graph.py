"""`cut-graph`: a loss, or a term of it, has lost its graph on the way to the backward call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms import statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.forms import Syntax
from autofix_transforms.grad_mode import enable_grad, remove_switch, switches_around
from autofix_transforms.keep_graph import cut_operand, keep_graph
from autofix_transforms.set_argument import create_graph

from autofix.flow.losing import End, ends_behind
from autofix.model.edit import Candidate, Option
from autofix.model.flow import Event, Use
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context

_NO_WAY_BACK = "has nothing to go back through"


def option(context: Context, reading: Reading) -> Option:
    backward = context.fault.stack
    if reading.meaning == "constant":
        answer = "Only for some of the calls that lead there: for the others it is a constant on purpose."
        return Option(option(context, replace(reading, meaning="trained")).finding, tuple, answer)
    ends = [end for end in _ends(context, backward) if end.use.value.shape is not None]
    unrecorded, derivatives = ([end for end in ends if end.cause == cause] for cause in ("mode", "derivative"))
    is_recording = context.failing_event is None or context.failing_event.records
    if reading.meaning == "trained" and is_recording and (cut := find(context, reading, backward)):
        return cut
    if not (unrecorded or derivatives):
        return _without_an_edit(context, ends)
    found = _without_gradients(context, unrecorded) if unrecorded else _derivative(context, derivatives)
    value = context.place_of((unrecorded or derivatives)[-1].use)
    answer = f"Through {value.quote} ({value.where}), which is computed without a graph. The others are constants."
    return Option(found.finding) if reading.escape else replace(found, answer=answer)


def _ends(context: Context, backward: Stack) -> list[End]:
    def is_rewrap(use: Use) -> bool:
        return cut_operand(context.place_of(use).node) is not None and not use.value.nodes

    event = context.flow.running(backward, context.now)
    return ends_behind(context.flow, event, is_rewrap) if event else []


def _undoable(context: Context, backward: Stack) -> dict[Place, list[Place]]:
    """Calls such as `.item()`, each with the places at which its value is then made a tensor, or a number, again."""
    found: dict[Place, list[Place]] = {}
    for end in _ends(context, backward):
        if end.cause == "operation" and cut_operand(context.place_of(end.use).node):
            found.setdefault(context.place_of(end.use), []).extend(map(context.place_of, end.later))
    for escape in filter(None, () if context.flow else context.survey.escapes):
        leaving, call = context.code.forked(escape, backward)
        if leaving.statement in (call.statement, *slices.feeding(call.source, call.node)):
            found[context.code.place(escape[-1]).value] = []
    return found


def find(context: Context, reading: Reading, backward: Stack, detaches_count: bool = True) -> Option | None:
    call, found = context.code.place(backward[-1]), _undoable(context, backward)
    # Beside another cut, a `.detach()` is a constant on purpose.
    slips = [cut for cut in found if names.last_name(getattr(cut.node, "func", None)) != "detach"]
    cuts = every = slips or list(found)
    if not cuts or not (slips or detaches_count):
        return None
    if reading.escape:
        escape, is_precise = context.code.place(reading.escape[-1]), reading.escape[-1].precise
        cuts = [cut for cut in every if cut.node is escape.node or (not is_precise and escape.holds(cut))]
    if not cuts or (reading.escape and len(every) == 1):
        return _without_an_edit(context, [])
    finding = Finding(
        kind="cut-graph",
        message=f"{cuts[0].quote} keeps the value of a loss term but drops its graph",
        detail="From there on it is a plain number, so no gradient can reach the parameters behind it.",
        culprit=cuts[0].span,
        culprit_note="the graph ends here",
        related=context.related("fails", backward, _NO_WAY_BACK),
    )
    quoted = listed(cut.quote for cut in cuts)

    def candidates() -> Iterator[Candidate]:
        undone = list(dict.fromkeys([*cuts, *(rewrap for cut in cuts for rewrap in found[cut])]))
        changes: list[Change] = [
            (place, keep_graph(place.source, place.node, _takes_a_list(context, place))) for place in undone
        ]
        flags = [
            statement for statement in call.source.simple_statements(call.scope) if _forces_gradient(call, statement)
        ]
        changes.append((call, statements.remove(call.source, flags)))
        yield candidate(f"keep the graph on {lines(undone)}", changes, f"the loss is meant to train through {quoted}")

    answer = f"Only {quoted}: the others are constants on purpose." if reading.escape else f"Through {quoted}."
    question = f"Values lose their graph on {lines(every)}. Through which of them should the loss train?"
    return Option(finding, candidates, answer, question)


def _takes_a_list(context: Context, cut: Place) -> bool:
    return any(part.value.kind == "container" for use in context.uses_of(cut) for part in use.parts)


def _forces_gradient(call: Place, statement: Syntax) -> bool:
    """`loss.requires_grad = True`, which silences the error and fails once the loss has its graph back."""
    flags = {f"{name}.requires_grad" for name in names.reads(call.source, call.node)}
    return bool(names.binds(call.source, statement) & flags)


def _finding(context: Context, culprit: Place, message: str, detail: str, note: str) -> Finding:
    return Finding("cut-graph", message, detail, culprit.span, note, context.fails(_NO_WAY_BACK))


def _derivative(context: Context, ends: list[End]) -> Option:
    calls = list(dict.fromkeys(context.place_of(end.use) for end in ends))
    message = "this derivative is differentiated in turn, but is computed without `create_graph=True`"
    finding = _finding(context, calls[0], message, "It is then a constant, with no graph.", "the graph ends here")
    changes = [(call, create_graph(call.source, call.node)) for call in calls if call.calls("grad")]
    assumes = "the gradient is meant to go through the derivative"
    return Option(finding, lambda: [candidate(f"add `create_graph=True` on {lines(calls)}", changes, assumes)])


def _switch(context: Context, event: Event) -> Place | None:
    """The block or decorator that took the gradients away: its function or statement was entered with them."""
    for inner in reversed(event.ancestry):
        place = context.place_of(inner)
        for switch in map(place.at, switches_around(place.source, place.node)):
            is_block = switch.holds(place)
            own = [event for event in context.flow.events if event.call == inner.call and event.order <= inner.order]
            entering = (
                [member for member in own if context.place_of(member).node is switch.node][-1:] if is_block else []
            )
            before = entering if is_block else [inner.parent] if inner.parent and not own[0].records else []
            if before and before[0].records:
                return switch
    return None


def _without_gradients(context: Context, ends: list[End]) -> Option:
    switches = {end: _switch(context, end.use.event) for end in ends}
    found, failing = list(dict.fromkeys(filter(None, switches.values()))), context.failing_event
    value = context.place_of(ends[-1].use)
    # Where the call itself runs without gradients, all that it is given was computed that way.
    around = _switch(context, failing) if failing and not failing.records else None
    culprit = around or (found[-1] if found else value)
    detail = "Nothing is recorded there, so the backward call has no graph to go back through."
    finding = _finding(
        context, culprit.header, f"{value.quote} is computed with gradients switched off", detail, "switches them off"
    )

    def candidates() -> Iterator[Candidate]:
        assumes = "all that is computed there is meant to have a gradient"
        # Of two values that reach the loss from such code, one may be a target that is meant to be constant.
        if around or (found and len({context.place_of(end.use) for end in ends}) == 1):
            yield candidate(
                f"record gradients under {culprit.where}",
                [(culprit, remove_switch(culprit.source, culprit.node))],
                assumes,
            )
        for running in map(context.place_of, reversed(failing.ancestry) if failing and not failing.records else ()):
            title = f"record gradients in the function around {running.where}"
            yield candidate(title, [(running, enable_grad(running.source, running.node))], assumes)

    return Option(finding, candidates)


def _without_an_edit(context: Context, ends: list[End]) -> Option:
    if ends:
        place = context.place_of(ends[-1].use)
        detail = "Its result has no slope, so no gradient can reach the parameters behind it."
        return Option(
            _finding(context, place, f"{place.quote} is where the loss loses its graph", detail, "the graph ends here")
        )
    message = "the loss does not depend on any tensor that requires a gradient"
    detail = "None of the tensors that it is computed from requires one, as when every parameter is frozen."
    return Option(Finding("cut-graph", message, detail, context.failing(-1).span, _NO_WAY_BACK))
