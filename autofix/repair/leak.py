"""`leaked-gradient`: a step also uses a loss that may be meant for another optimizer alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms.analysis import names
from autofix_transforms.zero_grad import zero_before

from autofix.flow import ledger, sharing
from autofix.flow.conflict import Conflict
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.training import Backward
from autofix.model.wording import listed
from autofix.repair.code import candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations.set_argument import restricted_to, retained


def option(context: Context, conflict: Conflict, reading: Reading) -> Option:
    if reading.leaks:
        return restricted(context, reading)
    closing = conflict.readings[0]
    unchanged = Candidate("leave it as it is", {}, "the step is meant to use both losses")
    meant = context.as_meant(restricted(context, closing).finding, joint_answer(context, closing), "")
    return replace(meant, candidates=lambda: [unchanged])


def joint_answer(context: Context, closing: Reading) -> str:
    victims = listed(context.optimizer_name(optimizer) for _, optimizer in closing.leaks)
    return f"The sum of these losses is meant: {victims} should use it, as written."


def _cleared_first(context: Context, leaking: Backward, victim: int) -> Iterator[Candidate]:
    """Where the optimizer's own loss comes later, clearing just before that does it."""
    survey = context.survey
    for update in [each for each in survey.consumers(leaking.index) if each.optimizer == victim][:1]:
        own = survey.backwards.get(min((index for index in update.sources if index > leaking.index), default=-1))
        if own is None or own.stack == leaking.stack or sharing.freers(context):
            return
        yield from _clearing(context, own.stack, update.stack)


def _clearing(context: Context, own: Stack, stepping: Stack) -> Iterator[Candidate]:
    call, step = context.code.forked(own, stepping)
    if call.precedes(step) and (optimizer := names.dotted(names.receiver(step.node))):
        changes = [(call, zero_before(call.source, call.statement, optimizer))]
        yield candidate(
            f"clear the gradients before {call.where}", changes, "each step is meant to use only its own loss"
        )


def restricted(context: Context, reading: Reading) -> Option:
    call, victim = reading.leaks[0]
    place, name = context.code.place(call.stack[-1]), context.optimizer_name(victim)
    steps = [update.stack for update in context.survey.consumers(call.index) if update.optimizer == victim]
    finding = Finding(
        kind="leaked-gradient",
        message=f"this loss trains another optimizer's parameters, and the step of {name} uses its gradient too",
        detail="Nothing clears those gradients in between, so that step follows the sum of two losses.",
        culprit=place.span,
        culprit_note=f"also reaches {name}",
        related=context.related("step", steps[0], "uses both losses") if steps else (),
    )
    calls = {call.stack: call for call, _ in reading.leaks}
    wanted = {
        stack: ledger.users(context.survey, call) - {victim for other, victim in reading.leaks if other.stack == stack}
        for stack, call in calls.items()
    }

    def candidates() -> Iterator[Candidate]:
        yield from _cleared_first(context, call, victim)
        freers = {call.stack for call in sharing.freers(context)}
        changes = [restricted_to(context, call, wanted[stack], stack in freers) for stack, call in calls.items()]
        title = f"keep each loss to its own parameters with `inputs=`, on {lines(place for place, _ in changes)}"
        yield candidate(
            title,
            [*changes, *retained(context, freers - calls.keys())],
            "each step is meant to use only its own loss",
        )

    if context.fault.symptom == "freed":
        finding = replace(finding, related=(*finding.related, *context.fails()))
    owners = (
        f"the loss on {context.code.place(stack[-1]).where} is for "
        f"{listed(map(context.optimizer_name, sorted(wanted[stack])))} alone"
        for stack in calls
    )
    question = f"The loss on {place.where} also reaches {name}. Which losses should that optimizer use?"
    return Option(finding, candidates, f"Each to its own: {listed(owners)}.", question)


def left_over(context: Context, reading: Reading) -> Option:
    (own, step), place = context.fault.suspects, context.place(context.fault.stack)
    name = context.optimizer_name(context.fault.optimizer)
    finding = Finding(
        kind="leaked-gradient",
        message=f"the last gradient of {place.quote} is left behind, and a step of {name} uses it",
        detail="Its other gradients are only read and then cleared. This one is added to that of the next loss.",
        culprit=place.span,
        culprit_note="is not cleared",
        related=(*context.related("used", own, "adds to it"), *context.related("step", step, "uses both")),
    )

    question = f"Should {name} use that gradient?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "Yes, as written.", question)
    return Option(finding, lambda: _clearing(context, own, step), "No: it is only there to be read.", question)
