"""`idle-clip` and `scaled-gradient`: gradients are clipped, or used, at the wrong moment."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names, slices

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.tally import Clip
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context


def _clip(context: Context) -> Clip | None:
    return next((clip for clip in context.run.tally.clips if clip.stack == context.fault.suspects[0]), None)


def _step(context: Context) -> Stack:
    optimizer = context.run.tally.optimizer(context.fault.optimizer)
    return optimizer.step_at if optimizer else ()


def idle(context: Context, reading: Reading) -> Option:
    clip, step = _clip(context), _step(context)
    assert clip is not None
    place, is_astray = context.place(clip.stack), 2 * clip.beside > clip.calls
    why = "It runs before the backward call or after the step."
    if not clip.size:
        why = "It is given no parameters, as by a generator that has been used up."
    elif is_astray:
        name = context.optimizer_name(context.fault.optimizer)
        why = f"It is given the parameters of {name}, and another optimizer steps next."
    finding = Finding(
        kind="idle-clip",
        message=f"no step uses what {place.quote} has clipped",
        detail=f"{why} So nothing limits the updates.",
        culprit=place.span,
        culprit_note="has no effect",
        related=(
            *context.related("made", context.fault.stack, "makes the gradients"),
            *context.related("step", step, "uses them unclipped"),
        ),
    )
    if not clip.size:
        return Option(finding, lambda: _as_list(place))
    return Option(finding, lambda: [] if is_astray else _moved(context, clip.stack, step))


def _as_list(clip: Place) -> Iterator[Candidate]:
    name = next(map(names.dotted, forms.operands(clip.node)), None)
    for made in slices.definitions(clip.source, name, clip.node)[:1] if name else ():
        if value := forms.value_of(made):
            changes = [(clip, edits.surround(clip.source, value, "list(", ")"))]
            yield candidate(
                f"keep `{name}` as a list", changes, "the same parameters are meant to be clipped each time"
            )


def _with_its_condition(clip: Place) -> Place:
    """The statement, with the `if`s and the loop over parameters that hold nothing else."""
    outer = clip.source.parent(clip.source.block(clip.statement))
    if len(clip.siblings) == 1 and (forms.is_if(outer) or forms.is_for(outer)) and not outer.orelse:
        return _with_its_condition(clip.at(outer))
    return clip.whole


def _moved(context: Context, stack: Stack, step: Stack) -> Iterator[Candidate]:
    clip, stepping = context.code.forked(stack, step or context.fault.stack)
    moved = _with_its_condition(clip)
    if not step:  # the update is written by hand
        rewrite = statements.move_after(clip.source, [moved.statement], stepping.statement)
        yield candidate(f"clip right after {stepping.where}", [(clip, rewrite)], "the update is meant to be clipped")
    elif clip.scope is stepping.scope:
        rewrite = statements.move_before(clip.source, [moved.statement], stepping.statement)
        yield candidate(
            f"clip just before the step on {stepping.where}", [(clip, rewrite)], "the step is meant to be clipped"
        )


def scaled(context: Context, reading: Reading) -> Option:
    clip, stack = _clip(context), context.fault.suspects[0]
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
    clip, step = context.code.forked(stack, _step(context))
    anchor, assumes = _with_its_condition(clip), "the limit is meant for the true gradients"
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
