"""`cut-graph`: a loss, or a term of it, has lost its graph on the way to the backward call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from autofix_transforms import statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.forms import Syntax
from autofix_transforms.grad_mode import enable_grad, remove_switch
from autofix_transforms.keep_graph import cut_operand
from autofix_transforms.set_argument import create_graph

from autofix.flow.losing import End, ends_behind
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair import checkpoints
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations.reconnect import cause_of, changes, is_rewrap, kept, left_off_by, switch_of

_NO_WAY_BACK = "has nothing to go back through"


def option(context: Context, reading: Reading) -> Option:
    backward = context.fault.stack
    if reading.meaning == "constant":
        answer = "Only for some of the calls that lead there: for the others it is a constant on purpose."
        return Option(option(context, replace(reading, meaning="trained")).finding, tuple, answer)
    if any(weight.end == "checkpoint" for weight in context.run.tally.weights):
        return checkpoints.blind(context, reading)
    ends = [end for end in _ends(context, backward) if end.use.value.shape is not None]
    unrecorded, derivatives = ([end for end in ends if end.cause == cause] for cause in ("mode", "derivative"))
    is_recording = context.failing_event is None or context.failing_event.records
    if reading.meaning == "trained" and is_recording and (cut := find(context, reading, backward)):
        return cut
    if any(end.use.name == "grad" and end.use.form == "attribute" for end in ends) and context.run.backwards:
        return _stored_derivative(context)
    if not (unrecorded or derivatives):
        return _without_an_edit(context, ends)
    found = _without_gradients(context, unrecorded) if unrecorded else _derivative(context, derivatives)
    value = context.place_of((unrecorded or derivatives)[-1].use)
    answer = f"Through {value.quote} ({value.where}), which is computed without a graph. The others are constants."
    return Option(found.finding) if reading.escape else replace(found, answer=answer)


def _ends(context: Context, backward: Stack) -> list[End]:
    event = context.flow.running(backward, context.now)
    return ends_behind(context.flow, event, partial(is_rewrap, context)) if event else []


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
        undoing = [kept(context, place) for place in undone]
        flags = [
            statement for statement in call.source.simple_statements(call.scope) if _forces_gradient(call, statement)
        ]
        undoing.append((call, statements.remove(call.source, flags)))
        yield candidate(f"keep the graph on {lines(undone)}", undoing, f"the loss is meant to train through {quoted}")

    answer = f"Only {quoted}: the others are constants on purpose." if reading.escape else f"Through {quoted}."
    question = f"Values lose their graph on {lines(every)}. Through which of them should the loss train?"
    return Option(finding, candidates, answer, question)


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
    flags = [(call, create_graph(call.source, call.node)) for call in calls]
    assumes = "the gradient is meant to go through the derivative"
    return Option(finding, lambda: [candidate(f"add `create_graph=True` on {lines(calls)}", flags, assumes)])


def _stored_derivative(context: Context) -> Option:
    """A `.grad` is differentiated, and the backward call that wrote it made no graph."""
    last = max(context.run.backwards.values(), key=lambda call: (call.accumulates, call.index))
    call = context.code.backward_call(last.stack) or context.place(last.stack)
    message = "the gradients from this call are differentiated in turn, but are computed without `create_graph=True`"
    finding = _finding(context, call, message, "They are then constants, with no graph.", "the graph ends here")
    edit = [(call, create_graph(call.source, call.node))]
    assumes = "the second derivative of that loss is meant"
    return Option(finding, lambda: [candidate(f"add `create_graph=True` on {call.where}", edit, assumes)])


def _without_gradients(context: Context, ends: list[End]) -> Option:
    switches = {end: switch_of(context, end.use.event) for end in ends}
    found, failing = list(dict.fromkeys(filter(None, switches.values()))), context.failing_event
    value = context.place_of(ends[-1].use)
    # Where the call itself runs without gradients, all that it is given was computed that way.
    around = switch_of(context, failing) if failing and not failing.records else None
    switch = around or (found[-1] if found else None)
    lasting = None if switch else left_off_by(context, ends[-1].use.event)
    culprit = switch or lasting or value
    note = "switches them off" if switch else "switches them off from here on" if lasting else "is not recorded"
    detail = "Nothing is recorded there, so the backward call has no graph to go back through."
    finding = _finding(context, culprit.header, f"{value.quote} is computed with gradients switched off", detail, note)
    if lasting:
        finding = replace(
            finding, advice="Use `with torch.no_grad():` instead, which switches them on again at its end."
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
        message, drawn = (
            f"{place.quote} is where the loss loses its graph",
            [end for end in ends if end.use.callee == "sample"],
        )
        edit = candidate(
            f"draw with `rsample` on {place.where}", changes(context, drawn), "the draw is meant to be trained through"
        )
        return Option(
            _finding(context, place, message, cause_of(context, ends[-1]), "the graph ends here"), lambda: [edit]
        )
    message = "the loss does not depend on any tensor that requires a gradient"
    detail = "None of the tensors that it is computed from requires one, as when every parameter is frozen."
    return Option(Finding("cut-graph", message, detail, context.failing(-1).span, _NO_WAY_BACK))
