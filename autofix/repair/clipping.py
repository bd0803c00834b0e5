"""`idle-clip`: no step uses the gradients that were clipped."""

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


def clip_of(context: Context) -> Clip | None:
    return next((clip for clip in context.run.tally.clips if clip.stack == context.fault.suspects[0]), None)


def step_of(context: Context) -> Stack:
    optimizer = context.run.tally.optimizer(context.fault.optimizer)
    return optimizer.step_at if optimizer else ()


def idle(context: Context, reading: Reading) -> Option:
    clip, step = clip_of(context), step_of(context)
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


def with_its_condition(clip: Place) -> Place:
    """The statement, with the `if`s and the loop over parameters that hold nothing else."""
    outer = clip.source.parent(clip.source.block(clip.statement))
    if len(clip.siblings) == 1 and (forms.is_if(outer) or forms.is_for(outer)) and not outer.orelse:
        return with_its_condition(clip.at(outer))
    return clip.whole


def _moved(context: Context, stack: Stack, step: Stack) -> Iterator[Candidate]:
    clip, stepping = context.code.forked(stack, step or context.fault.stack)
    moved = with_its_condition(clip)
    if not step:  # the update is written by hand
        rewrite = statements.move_after(clip.source, [moved.statement], stepping.statement)
        yield candidate(f"clip right after {stepping.where}", [(clip, rewrite)], "the update is meant to be clipped")
    elif clip.scope is stepping.scope:
        rewrite = statements.move_before(clip.source, [moved.statement], stepping.statement)
        yield candidate(
            f"clip just before the step on {stepping.where}", [(clip, rewrite)], "the step is meant to be clipped"
        )
