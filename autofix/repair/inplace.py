"""The in-place kinds: something other than a step overwrites a tensor that backward needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names
from autofix_transforms.clone import clone_before, clone_value
from autofix_transforms.delay_step import delay_step
from autofix_transforms.flip_flag import flag_of, flip_flag
from autofix_transforms.out_of_place import out_of_place, written_by

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, fork_depth
from autofix.model.report import Finding
from autofix.model.run import Write
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context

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
_MOST_OPERANDS = 5


def writes_at(place: Place) -> list[Place]:
    """The in-place constructs that a position can mean: itself if it is one, else those in its statement."""
    if isinstance(place.statement, cst.AugAssign) and place.node is place.statement.target:
        return [place.at(place.statement)]
    if written_by(place.node) is not None or (isinstance(place.node, cst.Call) and flag_of(place.node)):
        is_read = isinstance(place.node, cst.Subscript) and place.node not in names.targets(place.statement)
        return [] if is_read else [place]
    if isinstance(place.node, cst.BaseExpression):
        return []
    stores = [each for each in names.targets(place.node) if isinstance(each, cst.Subscript)]
    calls = [each for each in place.source.find(place.node, cst.Call) if written_by(each) or flag_of(each)]
    return [place.at(each) for each in [*stores, *calls]]


def refused_writes(context: Context) -> tuple[Place, list[Place]]:
    """For an error that is raised at the write itself: the culprit, and every write that its position can mean."""
    writer = context.code.place(context.fault.stack[-1])
    writes = writes_at(writer)
    return writes[0] if writes else writer, writes


def _flags(context: Context, write: Write, writes: list[Place]) -> list[Place]:
    constructors = [context.code.place(frame) for frame in reversed(write.constructed)]
    calls = [place.at(call) for place in [*constructors, *writes] for call in place.source.find(place.node, cst.Call)]
    flagged = [place for place in calls if isinstance(place.node, cst.Call) and flag_of(place.node)]
    # Without columns a line can show several flags; the one on the module's own class is likeliest.
    return sorted(flagged, key=lambda place: not place.calls(write.module))


def option(context: Context) -> Option:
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
        kind=_kind(write, culprit, bool(flags), outlasts),
        message=f"{what}{inside} overwrites a tensor that the backward pass still needs",
        detail="An earlier operation kept that tensor to compute its gradient from, and the values are now gone.",
        culprit=culprit.span,
        culprit_note="works in place" if flags else "overwrites it",
        related=(*related, *context.fails()),
    )

    def candidates() -> Iterator[Candidate]:
        # A layer that is called for its effect alone does nothing once its flag is off.
        if not isinstance(writer.source.parent(writer.node), cst.Expr):
            yield from flipped(flags)
        reader_first = outlasts or write.time > write.saved_at or _is_recurrence(context, write, culprit)
        if reader_first:
            yield from _copies_for_reader(context, write, culprit)
        if not write.lasting:
            yield from out_of_place_writes(writes, ASSUMES)
            yield from copies_for_writer(context, write.writer, write.saver, ASSUMES)
        if not reader_first:
            yield from _copies_for_reader(context, write, culprit)
        yield from _written_later(context, write)

    return Option(finding, candidates)


def _kind(write: Write, culprit: Place, flagged: bool, outlasts: bool) -> str:
    target = written_by(culprit.node)
    if flagged or write.module:
        return "inplace-flag"
    if outlasts:
        return "inplace-buffer"
    if isinstance(target, cst.Call) and names.last_name(target.func) in _VIEW_METHODS:
        return "inplace-view"
    if isinstance(target, cst.Subscript) and not isinstance(culprit.node, cst.Call):
        return "inplace-index"
    return "inplace-operator" if isinstance(culprit.node, cst.AugAssign) else "inplace-method"


def _outlasts_iteration(context: Context, write: Place) -> bool:
    """Whether the target is an attribute, or is set up ahead of the training loop that writes to it."""
    target = written_by(write.node)
    name = (names.dotted(names.root(target)) if target is not None else None) or ""
    failing = context.code.place(context.fault.stack[-1])
    training = [loop for loop in write.loops if write.at(loop).holds(failing)]
    return name.startswith("self.") or bool(name and training and name not in names.binds(write.source, training[0]))


def _is_recurrence(context: Context, write: Write, culprit: Place) -> bool:
    """Whether a loop fills one tensor slot by slot. Copying all of it at every turn would be slow."""
    saver = context.code.forked(write.saver, write.writer)[0] if write.saver else culprit
    return isinstance(written_by(culprit.node), cst.Subscript) and any(
        culprit.at(loop).holds(saver) for loop in culprit.loops[:1]
    )


def flipped(places: list[Place]) -> Iterator[Candidate]:
    for place in places:
        if isinstance(place.node, cst.Call) and flag_of(place.node):
            title = f"switch `inplace` off on {place.where}"
            yield candidate(title, [(place, flip_flag(place.source, place.node))], ASSUMES)


def out_of_place_writes(writes: list[Place], assumes: str) -> Iterator[Candidate]:
    for write in writes:
        target = written_by(write.node)
        if target is None or isinstance(write.node, cst.Subscript) or _is_slice_of_tensor(target):
            continue
        if not _is_only_for_its_effect(write, names.dotted(names.root(target))):
            yield candidate(
                f"compute {write.quote} out of place", [(write, out_of_place(write.source, write.node))], assumes
            )


def _is_only_for_its_effect(write: Place, name: str | None) -> bool:
    """Whether nothing reads the local name again, so that giving it a new value would lose the write."""
    if not name or "." in name or not isinstance(write.statement, (cst.Expr, cst.AugAssign)):
        return False
    loop_variables = {names.dotted(each) for loop in write.loops for each in names.targets(loop)}
    if isinstance(write.scope, cst.Module) or (write.loops and name not in loop_variables):
        return False
    return not is_read_after(write, name, write.scope)


def is_read_after(write: Place, name: str, within: cst.CSTNode) -> bool:
    later = (load for load in write.at(within).loads() if write.at(write.statement).precedes(load))
    return any(names.is_within(names.dotted(load.node) or "", name) for load in later)


def _is_slice_of_tensor(target: cst.CSTNode) -> bool:
    """`xs[i]` may be an entry of a list, which can be replaced; `x[:, 0]` cannot be."""
    return isinstance(target, cst.Subscript) and (len(target.slice) > 1 or isinstance(target.slice[0].slice, cst.Slice))


def copies_for_writer(context: Context, writer: Stack, saver: Stack, assumes: str) -> Iterator[Candidate]:
    """Clone before the write, or before the call that leads to it, so that the caller still sees the result."""
    for frame in reversed(writer[fork_depth(writer, saver) if saver else max(0, len(writer) - 2) :]):
        place = context.code.place(frame)
        targets = [target for write in writes_at(place) if (target := written_by(write.node))]
        written = [place.at(root) for target in targets if (root := names.root(target))]
        for load in (written or _operands(place))[:_MOST_OPERANDS]:
            name = names.dotted(names.root(load.node)) or ""
            if name and "." not in name:
                title = f"copy `{name}` before {place.where} writes to it"
                yield candidate(title, [(place, clone_before(place.source, place.node, name))], assumes)
        if not written or not isinstance(place.source.parent(place.node), cst.Expr):
            for value in _arguments(place):
                yield candidate(
                    f"hand {place.where} a copy of {value.quote}",
                    [(value, clone_value(value.source, value.node))],
                    assumes,
                )


def _copies_for_reader(context: Context, write: Write, culprit: Place) -> Iterator[Candidate]:
    target = written_by(culprit.node)
    overwritten = names.last_name(names.root(target)) if target else ""
    first = fork_depth(write.saver, write.writer) if write.saver else 0
    values: list[Place] = []
    for frame in reversed(write.saver[first:]):
        saver = context.code.place(frame)
        values += _operands(saver)[:_MOST_OPERANDS]
        result = saver.node if isinstance(saver.node, cst.BaseExpression) else getattr(saver.node, "value", None)
        if result is not None and not isinstance(saver.source.parent(result), cst.Expr):
            values.append(saver.at(result))
    mentioned = {name for frame in write.writer[first:] for name in _names_at(context.code.place(frame))}

    def likelihood(value: Place) -> tuple[bool, bool]:
        root = names.root(value.node)
        return not (overwritten and overwritten in (names.dotted(root) or "").split(".")), names.dotted(
            root
        ) not in mentioned

    for value in sorted(dict.fromkeys(values), key=likelihood):
        title = f"let {value.where} keep its own copy of {value.quote}"
        yield replace(candidate(title, [(value, clone_value(value.source, value.node))], ASSUMES), keeps_aliases=True)


def _written_later(context: Context, write: Write) -> Iterator[Candidate]:
    writing, failing = context.code.forked(write.writer, context.fault.stack)
    if writing.scope is failing.scope and writing.precedes(failing):
        block = writing.source.common_block(writing.node, failing.node)
        moved, anchor = (writing.source.member(block, each.node) for each in (writing, failing))
        if moved and anchor and moved is not anchor and not isinstance(anchor, cst.Return):
            title = f"do {writing.where} after the backward call on {failing.where}"
            yield candidate(title, [(writing, delay_step(writing.source, [moved], anchor))], ASSUMES)


def _names_at(place: Place) -> set[str]:
    return names.reads(place.source, place.statement)


def _arguments(place: Place) -> list[Place]:
    call = place.node if isinstance(place.node, cst.Call) else getattr(place.node, "value", None)
    values = [place.at(arg.value) for arg in call.args if not arg.star] if isinstance(call, cst.Call) else []
    return [value for value in values if value.loads() and names.dotted(value.node) not in ("True", "False", "None")][
        :2
    ]


def _operands(place: Place) -> list[Place]:
    """The variables that an expression reads, each with the indices that follow it."""
    found = []
    for load in place.loads():
        node, outer = load.node, place.source.parent(load.node)
        if (isinstance(outer, cst.Call) and outer.func is node) or names.dotted(node) in (
            "torch",
            "F",
            "True",
            "False",
            "None",
        ):
            continue
        if any(
            isinstance(each, cst.SubscriptElement) and place.source.contains(place.node, each)
            for each in place.source.ancestry(node)
        ):
            continue
        while isinstance(outer, cst.Subscript) and outer.value is node and outer not in names.targets(place.statement):
            node, outer = outer, place.source.parent(outer)
        if node not in names.targets(place.statement) and outer not in names.targets(place.statement):
            found.append(place.at(node))
    return found
