"""`scaled-gradient`: a `GradScaler` is used out of order, or gone round."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair.clipping import clip_of, step_of, with_its_condition
from autofix.repair.code import candidate
from autofix.repair.context import Context


def scaled(context: Context, reading: Reading) -> Option:
    clip, stack = clip_of(context), context.fault.suspects[0]
    place = context.place(stack)
    scale = clip.scale if clip else next(step.scale for step in context.run.tally.scaled_steps if step.stack == stack)
    finding = Finding(
        kind="scaled-gradient",
        message=f"{place.quote} meets gradients that the scaler has multiplied by {scale:,.0f}",
        detail=(
            "They are divided only afterwards, so the limit is that many times too small."
            if clip
            else "Nothing divides them again, and nothing skips a step that has overflowed."
        ),
        culprit=place.span,
        culprit_note="comes before `unscale_`" if clip else "goes past the scaler",
        related=context.related("made", context.fault.stack, "scales them"),
    )
    return Option(finding, lambda: _unscaled(context, stack) if clip else _through_scaler(context, stack))


def _unscaled(context: Context, stack: Stack) -> Iterator[Candidate]:
    clip, step = context.code.forked(stack, step_of(context))
    anchor, assumes = with_its_condition(clip), "the limit is meant for the true gradients"
    late = [each for each in anchor.siblings if anchor.precedes(each) and each.calls("unscale_")]
    for call in late[:1]:
        moved = statements.move_before(clip.source, [call.statement], anchor.statement)
        yield candidate(f"unscale before {clip.where}", [(clip, moved)], assumes)
    scaler, optimizers = names.receiver(step.node), forms.operands(step.node)
    if scaler and optimizers:
        line = statements.written(f"{step.at(scaler).text}.unscale_({step.at(optimizers[0]).text})")
        yield candidate(
            f"unscale before {clip.where}",
            [(clip, statements.insert_before(clip.source, anchor.statement, line))],
            assumes,
        )


def _through_scaler(context: Context, stack: Stack) -> Iterator[Candidate]:
    step, call = context.code.forked(stack, context.fault.stack)
    optimizer = names.receiver(step.node)
    for scaler in filter(None, (names.dotted(names.receiver(each.node)) for each in call.whole.calls("scale"))):
        updates = [
            each for each in step.at(step.scope).calls("update") if names.dotted(names.receiver(each.node)) == scaler
        ]
        update = (
            []
            if updates
            else statements.insert_after(step.source, step.statement, statements.written(f"{scaler}.update()"))
        )
        if optimizer:
            through = edits.replace(step.source, step.node, f"{scaler}.step({step.at(optimizer).text})")
            yield candidate(
                f"step through `{scaler}`",
                [(step, through), (step, update)],
                "the step is meant to use the true gradients",
            )


def stuck(context: Context) -> Option:
    built, step = context.fault.suspects
    place = context.place(built or step).whole
    finding = Finding(
        kind="scaled-gradient",
        message=f"the scaler keeps skipping the steps of {context.optimizer_name(context.fault.optimizer)}",
        detail="The gradients overflow, and the scale never comes down: it starts afresh each time.",
        culprit=place.span,
        culprit_note="sets the scale",
        related=context.related("step", step, "is skipped"),
        advice="Build one scaler before the training loop, and call its `update()` after each step.",
    )

    def candidates() -> Iterator[Candidate]:
        for loop in map(place.at, reversed(place.loops)):
            moved = statements.move_before(place.source, [place.statement], loop.statement)
            yield candidate(
                f"build the scaler before {loop.where}", [(place, moved)], "one scaler is meant to serve all steps"
            )

    return Option(finding, candidates)
