"""`missing-zero-grad` and `dead-optimizer`: a step uses the wrong gradients, or none."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import statements
from autofix_transforms.build_optimizer_later import build_optimizer_later, replacement
from autofix_transforms.zero_grad import call_zero_grad, zero_after, zero_before, zero_by_hand

from autofix.diagnose import cut_graph
from autofix.diagnose.code import NoEvidence, Place, candidate
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Stack, fork_depth
from autofix.records.report import Finding, Related
from autofix.records.run import MANUAL

_ADDS_UP = "Every backward call adds to them, so each step also uses the gradients of the steps before it."
_NO_SUM = "gradients are not meant to add up across steps"
_OWN_LOSS = "each step uses only the gradient of its own loss"
_SINCE_LAST = "each step uses every gradient computed since the last one"


def diagnose_unzeroed(evidence: Evidence) -> Diagnosis:
    fault = evidence.fault
    if fault.optimizer == MANUAL:
        return _unzeroed_by_hand(evidence)
    step = evidence.code.place(fault.stack[-1])
    updates = [update for update in evidence.run.updates if update.optimizer == fault.optimizer]
    finding = Finding(
        kind="missing-zero-grad",
        message=f"the gradients of {evidence.optimizer_name(fault.optimizer)} are not cleared between its steps",
        detail=_ADDS_UP,
        culprit=step.span,
        culprit_note="uses old gradients again",
        related=evidence.related("used", fault.suspects[-1], "adds to the old gradients"),
    )
    assumes = _NO_SUM

    def candidates() -> Iterator[Candidate]:
        yield candidate("call `zero_grad`", [(step, call_zero_grad(step.source, step.scope))], assumes, _OWN_LOSS)
        last = next(update for update in reversed(updates) if update.backwards <= fault.backward)
        own = [index for index in last.sources if fault.optimizer in evidence.run.owners(index)] or list(last.sources)
        first = evidence.run.backwards.get(min(own, default=-1))
        if first and first.stack and (found := _start_of_round(evidence, first.stack, last.sources[first.index])):
            start, name = found
            title = f"clear the gradients before line {start.line}"
            yield candidate(title, [(start, zero_before(start.source, start.statement, name))], assumes, _OWN_LOSS)
        for depth in reversed(range(len(fault.stack))):
            if optimizer := _optimizer_at(evidence, depth):
                after = evidence.code.place(fault.stack[depth])
                title = f"clear the gradients after the step on line {after.line}"
                yield candidate(
                    title, [(after, zero_after(after.source, after.statement, optimizer))], assumes, _SINCE_LAST
                )
                break

    # Beside another loss, even the first step can have used a gradient that was not meant for it.
    since = updates[0].backwards if updates and len(fault.counts) == 1 else -1
    return Diagnosis(finding, Standard(evidence.plan, "open", since=since), candidates)


def _unzeroed_by_hand(evidence: Evidence) -> Diagnosis:
    call = evidence.code.place(evidence.fault.stack[-1])
    finding = Finding(
        kind="missing-zero-grad",
        message="the hand-written update never clears the gradients",
        detail=_ADDS_UP,
        culprit=call.span,
        culprit_note="adds to the old gradients",
    )

    def candidates() -> Iterator[Candidate]:
        for place in map(evidence.code.place, reversed(evidence.fault.stack)):
            rewrite = zero_by_hand(place.source, next(iter(place.loops), place.scope))
            yield candidate("clear each gradient once it is used", [(place, rewrite)], _NO_SUM)

    return Diagnosis(finding, Standard(evidence.plan, "open", since=1), candidates)


def _optimizer_at(evidence: Evidence, depth: int) -> str | None:
    named = (
        each for each in evidence.variables("optimizer", depth=depth) if each.optimizer == evidence.fault.optimizer
    )
    return next((each.text for each in named), None)


def _start_of_round(evidence: Evidence, backward: Stack, calls: int) -> tuple[Place, str] | None:
    """The statement in the step's own block from which its gradients are gathered, and the optimizer's name there."""
    step, first = evidence.code.forked(evidence.fault.stack, backward)
    name = _optimizer_at(evidence, fork_depth(evidence.fault.stack, backward))
    member = step.source.member(step.source.block(step.statement), first.node) if first.precedes(step) else None
    if member is None or name is None or (calls > 1 and len(first.loops) <= len(step.loops)):
        return None
    return step.at(member), name


def diagnose_dead(evidence: Evidence) -> Diagnosis:
    backward, built = evidence.fault.suspects
    if not backward:
        raise NoEvidence("an optimizer gets no gradient, and the backward call is not in your own files")
    if evidence.fault.reached:
        return _cleared_too_late(evidence, backward)
    # In a loss that trains other parameters, a `.detach()` is there on purpose.
    is_wasted = not evidence.call.feeds or not evidence.run.consumers(evidence.call.index)
    detaches_count = is_wasted and not _replacement(evidence, backward, built)
    return cut_graph.find(evidence, backward, detaches_count) or _detached_from_model(evidence, backward, built)


def _replacement(evidence: Evidence, backward: Stack, built: Stack) -> tuple[Place, Place] | None:
    """The statement that builds the optimizer, and the later one that replaces its model."""
    fork = fork_depth(built, backward)
    for depth in reversed(range(fork, len(built))) if built else ():
        making = evidence.code.place(built[depth])
        training = evidence.code.place(backward[depth]).node if depth == fork else None
        if replaced := replacement(making.source, making.statement, training):
            return making, making.at(replaced)
    return None


def _finding(evidence: Evidence, culprit: Place, why: str, note: str, related: tuple[Related, ...] = ()) -> Finding:
    return Finding(
        kind="dead-optimizer",
        message=f"{evidence.optimizer_name(evidence.fault.optimizer)} trains nothing",
        detail=why,
        culprit=culprit.span,
        culprit_note=note,
        related=(*related, *evidence.related("step", evidence.fault.stack, "finds no gradient")),
    )


def _cleared_too_late(evidence: Evidence, backward: Stack) -> Diagnosis:
    step, call = evidence.code.forked(evidence.fault.stack, backward)
    source = step.source
    between = [step.at(each) for each in source.simple_statements(step.scope)]
    clearing = [each for each in between if call.precedes(each) and each.precedes(step) and each.calls("zero_grad")]
    why = "Its gradients are cleared after the backward call and before the step."
    finding = _finding(evidence, clearing[-1] if clearing else step, why, "clears the gradients before they are used")

    def candidates() -> Iterator[Candidate]:
        assumes = "the step is meant to use that backward call's gradient"
        first = evidence.code.forked(evidence.fault.stack, _first_of_round(evidence))[1]
        for each in reversed(clearing):
            if first.scope is step.scope and source.block(first.statement) is source.block(step.statement):
                moved = statements.move_before(source, [each.statement], first.statement)
                yield candidate(f"clear the gradients before line {first.line}", [(each, moved)], assumes)
            moved = statements.move_after(source, [each.statement], step.statement)
            yield candidate(f"clear the gradients after the step on line {step.line}", [(each, moved)], assumes)

    return Diagnosis(finding, Standard(evidence.plan, "open", since=-1), candidates)


def _first_of_round(evidence: Evidence) -> Stack:
    """The first of the backward calls that lead up to the step with no other step between them."""
    index, calls = evidence.call.index, evidence.run.backwards
    while index - 1 in calls and all(update.backwards != index for update in evidence.run.updates):
        index -= 1
    return calls[index].stack if index in calls else evidence.call.stack


def _detached_from_model(evidence: Evidence, backward: Stack, built: Stack) -> Diagnosis:
    standard, note = Standard(evidence.plan, "open", since=-1), "holds parameters that the loss does not use"
    found = _replacement(evidence, backward, built)
    if found is None:
        culprit = evidence.code.place((built or backward)[-1])
        return Diagnosis(_finding(evidence, culprit, "None of its parameters is part of the loss.", note), standard)
    making, replaced = found
    why = "The model is replaced after the optimizer is built, so the loss uses none of its parameters."
    finding = _finding(evidence, making, why, note, (Related("changed", replaced.span, "replaces the model"),))

    def candidates() -> Iterator[Candidate]:
        rewrite = build_optimizer_later(making.source, making.statement, replaced.statement)
        assumes = "the optimizer is meant for the model that the loop trains"
        yield candidate(f"build the optimizer after line {replaced.line}", [(making, rewrite)], assumes)

    return Diagnosis(finding, standard, candidates)
