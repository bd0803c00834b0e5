"""`missing-zero-grad`: a step uses gradients that an earlier one has used."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms.zero_grad import call_method, zero_after, zero_before, zero_by_hand

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, fork_depth
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.training import MANUAL
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

_ADDS_UP = "Every backward call adds to them, so each step also uses the gradients of the steps before it."
_NO_SUM = "gradients are not meant to add up across steps"


def option(context: Context, reading: Reading) -> Option:
    fault = context.fault
    if fault.optimizer == MANUAL:
        return _unzeroed_by_hand(context)
    step = context.code.place(fault.stack[-1])
    updates = [update for update in context.run.updates if update.optimizer == fault.optimizer]
    uses = "evaluations" if fault.reason == "closure" else "steps"
    finding = Finding(
        kind="missing-zero-grad",
        message=f"the gradients of {context.optimizer_name(fault.optimizer)} are not cleared between its {uses}",
        detail=_ADDS_UP,
        culprit=step.span,
        culprit_note="uses old gradients again",
        related=context.related("used", fault.suspects[-1], "adds to the old gradients"),
    )
    assumes = _NO_SUM

    def before_its_loss() -> Iterator[Candidate]:
        if fault.reason == "closure" and (name := context.optimizer_at(len(fault.stack) - 1)):
            yield candidate(
                f"clear the gradients before {step.where}",
                [(step, zero_before(step.source, step.statement, name))],
                assumes,
            )
        yield candidate("call `zero_grad`", [(step, call_method(step.source, step.scope, "zero_grad"))], assumes)
        made = (update.sources for update in reversed(updates) if update.backwards <= fault.backward)
        sources = next(made, {fault.backward - 1: 1})  # a scaler may have skipped every step
        own = [index for index in sources if fault.optimizer in context.run.owners(index)] or list(sources)
        first = context.run.backwards.get(min(own, default=-1))
        if first and first.stack and (found := _start_of_round(context, first.stack, sources[first.index])):
            start, name = found
            title = f"clear the gradients before {start.where}"
            yield candidate(title, [(start, zero_before(start.source, start.statement, name))], assumes)

    def after_the_step() -> Iterator[Candidate]:
        for depth in reversed(range(len(fault.stack))):
            if optimizer := context.optimizer_at(depth):
                after = context.code.place(fault.stack[depth])
                title = f"clear the gradients after the step on {after.where}"
                yield candidate(title, [(after, zero_after(after.source, after.statement, optimizer))], assumes)
                break

    question = f"Which gradients should each step of {context.optimizer_name(fault.optimizer)} use?"
    if reading.meaning == "own-loss":
        return Option(finding, before_its_loss, "Only that of its own loss.", question)
    return Option(finding, after_the_step, "All that reach its parameters since its last step.", question)


def _unzeroed_by_hand(context: Context) -> Option:
    call = context.code.place(context.fault.stack[-1])
    finding = Finding(
        kind="missing-zero-grad",
        message="the hand-written update never clears the gradients",
        detail=_ADDS_UP,
        culprit=call.span,
        culprit_note="adds to the old gradients",
    )

    def candidates() -> Iterator[Candidate]:
        for place in map(context.code.place, reversed(context.fault.stack)):
            rewrite = zero_by_hand(place.source, next(iter(place.loops), place.scope))
            yield candidate("clear each gradient once it is used", [(place, rewrite)], _NO_SUM)

    return Option(finding, candidates)


def _start_of_round(context: Context, backward: Stack, calls: int) -> tuple[Place, str] | None:
    """The statement in the step's own block from which its gradients are gathered, and the optimizer's name there."""
    step, first = context.code.forked(context.fault.stack, backward)
    name = context.optimizer_at(fork_depth(context.fault.stack, backward))
    member = step.source.member(step.source.block(step.statement), first.node) if first.precedes(step) else None
    if member is None or name is None or (calls > 1 and len(first.loops) <= len(step.loops)):
        return None
    return step.at(member), name
