"""The in-place kinds: something other than a step overwrites a tensor that backward needs."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms.analysis import forms, names
from autofix_transforms.flip_flag import flag_of, flip_flag
from autofix_transforms.out_of_place import is_slice_of_tensor, out_of_place, return_result, written_by

from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.run import Write
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.operations import copy, move

ASSUMES = "each operation is meant to be differentiated at the values that it was given"
_VIEW_METHODS = (
    "view",
    "view_as",
    "reshape",
    "flatten",
    "t",
    "transpose",
    "permute",
    "squeeze",
    "unsqueeze",
    "narrow",
    "select",
)


def writes_at(place: Place) -> list[Place]:
    """The in-place constructs that a position can mean: itself if it is one, else those in its statement."""
    if forms.is_augmented(place.statement) and place.node is place.statement.target:
        return [place.at(place.statement)]
    if written_by(place.source, place.node) is not None or (forms.is_call(place.node) and flag_of(place.node)):
        is_read = forms.is_item(place.node) and place.node not in names.targets(place.statement)
        return [] if is_read else [place]
    if forms.is_expression(place.node):
        return []
    stores = [target for target in names.targets(place.node) if forms.is_item(target)]
    calls = [
        each for each in forms.calls_in(place.source, place.node) if written_by(place.source, each) or flag_of(each)
    ]
    return [place.at(each) for each in [*stores, *calls]]


def refused_writes(context: Context) -> tuple[Place, list[Place]]:
    """For an error that is raised at the write itself: the culprit, and every write that its position can mean."""
    writer = context.code.place(context.fault.stack[-1])
    writes = writes_at(writer)
    return writes[0] if writes else writer, writes


def _flags(context: Context, write: Write, writes: list[Place]) -> list[Place]:
    constructors = [context.code.place(frame) for frame in reversed(write.constructed)]
    calls = [place.at(call) for place in [*constructors, *writes] for call in forms.calls_in(place.source, place.node)]
    flagged = [place for place in calls if forms.is_call(place.node) and flag_of(place.node)]
    # Without columns a line can show several flags; the one on the module's own class is likeliest.
    return sorted(flagged, key=lambda place: not place.calls(write.module))


def option(context: Context, reading: Reading) -> Option:
    write = context.write
    assert write is not None
    writer = context.code.place(write.writer[-1])
    writes = writes_at(writer)
    flags = _flags(context, write, writes)
    culprit = next(iter([*flags, *writes]), writer)
    what = f"the `{write.module}` made by {culprit.quote}" if write.module and not flags else culprit.quote
    inside = f", inside {write.library.span.file.name}," if write.library else ""
    outlasts = write.lasting or _outlasts_iteration(context, culprit)
    related = context.related("saved", write.saver, "saves it for the backward pass")
    if flags and culprit.line != writer.line:
        related += context.related("changed", write.writer, "overwrites it when called here")
    if write.library:
        related += context.related(
            "changed", (write.library,), "the write, in an installed package that is never edited"
        )
    finding = Finding(
        kind=_kind(culprit, bool(flags or write.module), outlasts),
        message=f"{what}{inside} overwrites a tensor that the backward pass still needs",
        detail="An earlier operation kept that tensor to compute its gradient from, and the values are now gone.",
        culprit=culprit.span,
        culprit_note="works in place" if flags else "overwrites it",
        related=(*related, *context.fails()),
    )

    def candidates() -> Iterator[Candidate]:
        # A layer that is called for its effect alone does nothing once its flag is off.
        if not forms.is_bare(writer.source.parent(writer.node)):
            yield from flipped(flags)
        reader_first = outlasts or write.time > write.saved_at or _is_recurrence(context, write, culprit)
        if reader_first and write.saver:
            yield from copy.for_reader(context, write, ASSUMES)
        if not write.lasting:
            yield from out_of_place_writes(writes, ASSUMES)
            yield from _returned(context, write, culprit)
            yield from copy.for_writer(context, write.writer, write, ASSUMES)
        if not reader_first and write.saver:
            seen = f"{ASSUMES}, and that {culprit.quote} is meant to change the tensor for all its later readers"
            yield from copy.for_reader(context, write, seen)
        yield from move.write_later(context, write.writer, ASSUMES)

    if reading.meaning == "temporary":
        assumes = f"{culprit.quote} is not meant to change the tensor for its other readers"
        answer = "Only this variable changes. With the write seen everywhere, as written, the gradients are not finite."
        return Option(finding, lambda: out_of_place_writes(writes, assumes), answer, f"Who should see {culprit.quote}?")
    return Option(finding, candidates, "Every later reader of the tensor, as written.")


def in_transform(context: Context, reading: Reading) -> Option:
    """`torch.func` allows no reference run, so no edit could be checked."""
    saver = context.fault.suspects[-1]
    saving = context.flow.running(saver, context.now)
    saved = {use.value.identity for use in (saving.uses if saving else ()) if use.value.kind == "tensor"}
    later = (event for event in context.flow.events if saving and event.order >= saving.order and event.changes & saved)
    writer = next(map(context.place_of, later), None)
    culprit = next(iter(writes_at(writer)), writer) if writer else context.place(saver)
    what = f"{culprit.quote} overwrites a tensor" if writer else f"something overwrites a tensor of {culprit.quote}"
    finding = Finding(
        kind=_kind(culprit, flagged=False, outlasts=False),
        message=f"{what} that the backward pass still needs",
        detail="It happens inside a `torch.func` transform, where no repair can be checked.",
        culprit=culprit.span,
        culprit_note="overwrites it" if writer else "saves it",
        related=(
            *context.related("saved", saver if writer else (), "saves it for the backward pass"),
            *context.fails(),
        ),
    )
    return Option(finding)


def _kind(culprit: Place, flagged: bool, outlasts: bool) -> str:
    target = written_by(culprit.source, culprit.node)
    if flagged:
        return "inplace-flag"
    if outlasts:
        return "inplace-buffer"
    if forms.is_call(target) and names.last_name(target.func) in _VIEW_METHODS:
        return "inplace-view"
    if forms.is_item(target) and not forms.is_call(culprit.node):
        return "inplace-index"
    return "inplace-operator" if forms.is_augmented(culprit.node) else "inplace-method"


def _outlasts_iteration(context: Context, write: Place) -> bool:
    """Whether the target is an attribute, or is set up ahead of the training loop that writes to it."""
    target = written_by(write.source, write.node)
    name = (names.dotted(names.root(target)) if target is not None else None) or ""
    name, failing = name.removesuffix(".data"), context.code.place(context.fault.stack[-1])
    training = [loop for loop in write.loops if write.at(loop).holds(failing)]
    return name.startswith("self.") or bool(name and training and name not in names.binds(write.source, training[0]))


def _is_recurrence(context: Context, write: Write, culprit: Place) -> bool:
    """Whether a loop fills one tensor slot by slot. Copying all of it at every turn would be slow."""
    saver = context.code.forked(write.saver, write.writer)[0] if write.saver else culprit
    return forms.is_item(written_by(culprit.source, culprit.node)) and any(
        culprit.at(loop).holds(saver) for loop in culprit.loops[:1]
    )


def _returned(context: Context, write: Write, culprit: Place) -> Iterator[Candidate]:
    """Only a function that a library calls can have its result taken up with no other edit."""
    target = written_by(culprit.source, culprit.node)
    if len(write.writer) < 2 or names.dotted(target) not in names.parameters(culprit.scope):
        return
    rewrite = return_result(culprit.source, culprit.node)
    if isinstance(rewrite, list) and not context.code.place(write.writer[-2]).calls(write.writer[-1].function):
        yield candidate(f"return {culprit.quote} as a new tensor", [(culprit, rewrite)], ASSUMES)


def flipped(places: list[Place]) -> Iterator[Candidate]:
    for place in places:
        if forms.is_call(place.node) and flag_of(place.node):
            title = f"switch `inplace` off on {place.where}"
            yield candidate(title, [(place, flip_flag(place.source, place.node))], ASSUMES)


def out_of_place_writes(writes: list[Place], assumes: str) -> Iterator[Candidate]:
    for write in writes:
        target = written_by(write.source, write.node)
        if target is None or forms.is_item(write.node) or is_slice_of_tensor(target):
            continue
        if not _is_only_for_its_effect(write, names.dotted(names.root(target))):
            yield candidate(
                f"compute {write.quote} out of place", [(write, out_of_place(write.source, write.node))], assumes
            )


def _is_only_for_its_effect(write: Place, name: str | None) -> bool:
    """Whether nothing reads the local name again, so that giving it a new value would lose the write."""
    if not name or "." in name or not (forms.is_bare(write.statement) or forms.is_augmented(write.statement)):
        return False
    loop_variables = {names.dotted(target) for loop in write.loops for target in names.targets(loop)}
    if write.scope is write.source.module or (write.loops and name not in loop_variables):
        return False
    return not is_read_after(write, name, write.scope)


def is_read_after(write: Place, name: str, within: forms.Syntax) -> bool:
    later = (load for load in write.at(within).loads() if write.at(write.statement).precedes(load))
    return any(names.is_within(names.dotted(load.node) or "", name) for load in later)
