"""Tells a fault that is still there from the next one."""

from __future__ import annotations

from collections.abc import Callable

from autofix.flow.signs import extent
from autofix.model.graph import Stack
from autofix.model.report import Span
from autofix.model.run import SILENT, Fault, Run, Symptom

_STILL_THERE = {
    "stale": "the loss would still be trained through a value from before the last step",
    "kept": "the graphs would still pile up",
    "unzeroed": "old gradients would still be used again",
    "dead": "the optimizer would still train nothing",
    "not-finite": "there would still be a NaN or an infinity",
}
_SIGNS: dict[Symptom, str] = {
    "none-grad": "the gradient would still be None",
    "no-step": "the optimizer would still never step",
    "lost": "gradients would still be cleared unused",
    "idle-clip": "no step would use the clipped gradients",
    "scaled": "the gradients would still be scaled there",
    "constant-term": "the term would still be a constant",
    "constant-derivative": "the derivative would still be a constant",
    "unfed": "the optimizer would still train nothing",
    "left-over": "a step would still use the gradient that is left over",
    **dict.fromkeys(("sampled", "flat-draw"), "the sample would still be a constant"),
    **dict.fromkeys(("unregistered", "replaced", "unstepped"), "no optimizer would hold those parameters"),
    **dict.fromkeys(("blind", "flat", "starved"), "those parameters would still get no gradient"),
}
_MOVES = ("lost", "left-over", "idle-clip", "scaled")
_IN_BACKWARD = ("overwritten", "freed")


def describe(fault: Fault) -> str:
    return (
        _STILL_THERE.get(fault.symptom)
        or "autograd would object: " + fault.message.split(". ")[0].split(": [")[0].split(" (or")[0]
    )


def still_fails(before: Fault, run: Run, back: Callable[[Span], Span]) -> str | None:
    """Why a candidate's run got no further. `back` takes a position from the candidate to the program before it."""

    def places(stack: Stack) -> list[tuple[int, int]]:
        return [(span.line, span.column) for span in (back(frame.span) for frame in stack)]

    for after in run.faults:
        same_place = [line for line, _ in places(after.stack)] == [frame.span.line for frame in before.stack]
        if after.symptom in SILENT:
            same = after.symptom == before.symptom and after.optimizer == before.optimizer
            if same and not (after.symptom == "stale" and _has_less_trouble(before, after)):
                return describe(after)
        elif before.symptom in SILENT:
            return (
                describe(after)
                if after.symptom not in _IN_BACKWARD or not before.call or not before.call.retains
                else None
            )
        elif after.backward != before.backward:
            return describe(after) if after.backward < before.backward else None
        elif before.symptom in _IN_BACKWARD:
            failed = [[places(node.stack) for node in after.graph.broken if node.failed]]
            failed.append(
                [
                    [(frame.span.line, frame.span.column) for frame in node.stack]
                    for node in before.graph.broken
                    if node.failed
                ]
            )
            fewer = len(before.graph.broken) - len(after.graph.broken)
            if after.symptom not in _IN_BACKWARD or not (
                fewer > 0 or (fewer == 0 and _lines(failed[0]) != _lines(failed[1]))
            ):
                return describe(after)
        elif (
            after.symptom == before.symptom
            and same_place
            and places(after.stack)[-1][1] <= before.stack[-1].span.column
        ):
            return describe(after)
    return None


def still_shows(before: Fault, original: Run, run: Run) -> str | None:
    """The same for a fault that only the tally shows, and for a crash that a NaN causes."""
    symptom = before.symptom
    if symptom == "not-finite" and extent(run, symptom):
        return _STILL_THERE[symptom]
    if symptom not in _SIGNS:
        return None
    if extent(run, symptom) >= extent(original, symptom):
        is_later = symptom == "none-grad" and run.hints[0].stack[-1].span.line > before.stack[-1].span.line + 1
        return None if is_later else _SIGNS[symptom]
    if symptom == "lost" and _uses(run) > _uses(original) + 1:
        return "steps would also use the gradients of other losses"
    known = {fault.symptom for fault in original.faults}
    for after in (fault for fault in run.faults if fault.symptom not in known):
        # Training that now works can meet a further silent fault. A statement that is moved can make one.
        is_made = after.symptom not in SILENT or after.symptom == "stale" or symptom in _MOVES
        if is_made and after.symptom != "not-finite" and symptom != "none-grad":
            return describe(after)
    return None


def _uses(run: Run) -> int:
    return sum(len(loss.users) for loss in run.tally.losses)


def _lines(stacks: list[list[tuple[int, int]]]) -> list[list[int]]:
    return [[line for line, _ in stack] for stack in stacks]


def _has_less_trouble(before: Fault, after: Fault) -> bool:
    def revisited(fault: Fault) -> int:
        return sum(node.last_backward >= 0 and not node.view for node in fault.graph.nodes)

    return after.backward > before.backward or revisited(after) < revisited(before)
