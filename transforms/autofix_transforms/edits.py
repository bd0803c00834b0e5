"""Text edits, and applying them so that every other byte stays as it was."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass

import libcst as cst

from autofix_transforms.analysis.source import Declined, Source

_IGNORE = re.compile(r"#\s*autofix:\s*ignore\b")
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript)


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


Rewrite = list[Edit] | Declined


def together(rewrites: Iterable[Rewrite]) -> Rewrite:
    edits: list[Edit] = []
    for rewrite in rewrites:
        if isinstance(rewrite, Declined):
            return rewrite
        edits += [edit for edit in rewrite if edit not in edits]
    return edits


def replace(source: Source, node: cst.CSTNode, text: str) -> list[Edit]:
    return [Edit(*source.outer(node), text)]


def is_atom(node: cst.CSTNode) -> bool:
    """Whether a method can be called on it as it is written."""
    return isinstance(node, _ATOMS) or bool(getattr(node, "lpar", ()))


def append(source: Source, node: cst.CSTNode, suffix: str) -> list[Edit]:
    """Put `.method()` after an expression, with brackets where it needs them."""
    start, end = source.outer(node)
    return [Edit(end, end, suffix)] if is_atom(node) else [Edit(start, start, "("), Edit(end, end, ")" + suffix)]


def surround(source: Source, node: cst.CSTNode, before: str, after: str) -> list[Edit]:
    start, end = source.outer(node)
    return [Edit(start, start, before), Edit(end, end, after)]


def rename(source: Source, call: cst.CSTNode, method: str) -> list[Edit]:
    assert isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute)
    return replace(source, call.func.attr, method)


def add_argument(source: Source, call: cst.Call, text: str) -> list[Edit]:
    if not call.args:
        closing = source.end(call) - 1
        return [Edit(closing, closing, text)]
    end = source.outer(call.args[-1].value)[1]
    return [Edit(end, end, f", {text}")]


def remove_argument(source: Source, call: cst.Call, argument: cst.Arg) -> list[Edit]:
    place = call.args.index(argument)
    start, end = source.start(argument), source.outer(argument.value)[1]
    if place + 1 < len(call.args):
        end = source.start(call.args[place + 1])
    elif place:
        start = source.outer(call.args[place - 1].value)[1]
    elif isinstance(argument.comma, cst.Comma):
        end = source.end(argument.comma)
    if "#" in source.text[start:end]:  # a comment stays, so only the argument and its own comma go
        start = source.start(argument)
        end = source.end(argument.comma) if isinstance(argument.comma, cst.Comma) else source.outer(argument.value)[1]
    return [Edit(start, end, "")]


def apply(source: Source, rewrite: Rewrite) -> bytes | Declined:
    if isinstance(rewrite, Declined):
        return rewrite
    mark = codecs.BOM_UTF8 if source.data.startswith(codecs.BOM_UTF8) else b""
    body = source.data.removeprefix(mark) + source.padding.encode()
    pieces, text_done, bytes_done = [mark], 0, 0
    for edit in sorted(rewrite, key=lambda each: (each.start, each.end)):
        if edit.start < text_done:
            return Declined("two of its edits overlap")
        if objection := _objection(source, edit):
            return objection
        kept, dropped = source.text[text_done : edit.start], source.text[edit.start : edit.end]
        try:
            kept_end = bytes_done + len(kept.encode(source.encoding))
            pieces += [body[bytes_done:kept_end], edit.text.encode(source.encoding)]
        except UnicodeError:
            return Declined(f"the new code cannot be written in {source.encoding}")
        text_done, bytes_done = edit.end, kept_end + len(dropped.encode(source.encoding))
    data = b"".join([*pieces, body[bytes_done:]])
    return data.rstrip(b"\r\n") if source.padding else data


def refusal(source: Source, copied: Iterable[cst.CSTNode]) -> Declined | None:
    """What may not be edited may not be copied either."""
    return next(filter(None, (_objection(source, Edit(*source.outer(node), "")) for node in copied)), None)


def _objection(source: Source, edit: Edit) -> Declined | None:
    between_lines = edit.start == edit.end and (edit.start in source.line_starts and edit.text.endswith(("\n", "\r")))
    if between_lines:
        return None
    for line in range(source.line_at(edit.start), source.line_at(max(edit.start, edit.end - 1)) + 1):
        if _IGNORE.search(source.lines[line - 1]):
            return Declined("is marked `# autofix: ignore`", line)
        if not source.is_reliable(line):
            return Declined("has spacing that the parser does not keep", line)
    return None
