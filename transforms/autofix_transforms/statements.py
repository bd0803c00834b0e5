"""Inserting, removing and re-indenting whole statements, also where they share a line."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import libcst as cst

from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source, Statement
from autofix_transforms.edits import Edit, Rewrite


@dataclass(frozen=True)
class Line:
    """A line of code without the indentation of its block, and without its line end."""

    text: str
    verbatim: bool = False
    """It continues a string, so indenting it would change the program."""


def written(*texts: str) -> list[Line]:
    return [Line(text) for text in texts]


def indented(source: Source, lines: Iterable[Line]) -> list[Line]:
    unit = source.module.default_indent
    return [line if line.verbatim or not line.text else Line(unit + line.text) for line in lines]


def _last_line(source: Source, node: cst.CSTNode) -> int:
    return source.line_at(source.end(node) - 1)


def _indent(source: Source, statement: cst.CSTNode) -> str:
    parent = source.parent(statement)
    line = source.lines[source.line(parent if isinstance(parent, cst.SimpleStatementLine) else statement) - 1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _opens_line(source: Source, statement: Statement) -> bool:
    parent = source.parent(statement)
    if isinstance(parent, cst.SimpleStatementLine):
        return parent.body[0] is statement
    return not isinstance(parent, cst.SimpleStatementSuite)


def _closes_line(source: Source, statement: Statement) -> bool:
    parent = source.parent(statement)
    if isinstance(parent, cst.SimpleStatementLine):
        return parent.body[-1] is statement
    return not isinstance(parent, cst.SimpleStatementSuite)


def owns_lines(source: Source, statement: Statement) -> bool:
    return _opens_line(source, statement) and _closes_line(source, statement)


def _first_line(source: Source, statement: Statement) -> int:
    """Its first line, or that of the comment directly above it."""
    holder = source.parent(statement) if isinstance(statement, cst.BaseSmallStatement) else statement
    line = source.line(statement)
    for above in reversed(getattr(holder, "leading_lines", ())):
        if above.comment is None:
            break
        line -= 1
    return line


def lift(source: Source, statement: Statement, changes: Sequence[Edit] = (), comments: bool = True) -> list[Line]:
    """The statement as lines to put elsewhere, with some edits made inside it."""
    return lift_run(source, [statement], changes, comments)


def lift_run(
    source: Source, run: Sequence[Statement], changes: Sequence[Edit] = (), comments: bool = True
) -> list[Line]:
    """The same for neighbouring statements, with all that stands between them."""
    start, end = source.start(run[0]), source.end(run[-1])
    indent = _indent(source, run[0])
    if comments and _opens_line(source, run[0]) and _closes_line(source, run[-1]):
        last = _last_line(source, run[-1])
        start = source.line_starts[_first_line(source, run[0]) - 1]
        end = source.line_starts[last - 1] + len(source.lines[last - 1].rstrip("\r\n"))
    text = source.text[start:end]
    for edit in sorted(changes, key=lambda each: each.start, reverse=True):
        if start <= edit.start and edit.end <= end:
            text = text[: edit.start - start] + edit.text + text[edit.end - start :]
    strings = [
        each for one in run for each in (*source.find(one, cst.SimpleString), *source.find(one, cst.FormattedString))
    ]
    inside = {line for string in strings for line in range(source.line(string) + 1, _last_line(source, string) + 1)}
    return [
        Line(line, verbatim=True) if number in inside else Line(line.removeprefix(indent))
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), source.line_at(start))
    ]


def _ending(source: Source, line: int) -> str:
    text = source.lines[line - 1]
    return text[len(text.rstrip("\r\n")) :]


def _render(source: Source, beside: Statement, lines: Sequence[Line]) -> str:
    indent, ending = _indent(source, beside), _ending(source, source.line(beside))
    return "".join(("" if line.verbatim or not line.text else indent) + line.text + ending for line in lines)


def _inline(lines: Sequence[Line]) -> str | Declined:
    try:
        parsed = [cst.parse_statement(line.text) for line in lines]
    except cst.ParserSyntaxError:
        parsed = []
    simple = [each for each in parsed if isinstance(each, cst.SimpleStatementLine)]
    if not parsed or len(simple) < len(parsed) or any(part.trailing_whitespace.comment for part in simple):
        return Declined("the new code does not fit on a line that several statements share")
    return "; ".join(line.text for line in lines)


def insert_before(source: Source, statement: Statement, lines: Sequence[Line]) -> Rewrite:
    if _opens_line(source, statement):
        start = source.line_starts[_first_line(source, statement) - 1]
        return [Edit(start, start, _render(source, statement, lines))]
    text, start = _inline(lines), source.start(statement)
    return text if isinstance(text, Declined) else [Edit(start, start, text + "; ")]


def insert_after(source: Source, statement: Statement, lines: Sequence[Line]) -> Rewrite:
    if _closes_line(source, statement):
        start = source.line_starts[_last_line(source, statement)]
        return [Edit(start, start, _render(source, statement, lines))]
    text, end = _inline(lines), source.end(statement)
    return text if isinstance(text, Declined) else [Edit(end, end, "; " + text)]


def substitute(source: Source, run: Sequence[Statement], lines: Sequence[Line]) -> Rewrite:
    """Replace neighbouring statements, and the comments that `lift` takes with them."""
    if not (_opens_line(source, run[0]) and _closes_line(source, run[-1])):
        return Declined("the statement shares its line with another")
    start, end = source.line_starts[_first_line(source, run[0]) - 1], source.line_starts[_last_line(source, run[-1])]
    return [Edit(start, end, _render(source, run[0], lines))]


def remove(source: Source, statements: Iterable[Statement], tidy: bool = True) -> list[Edit]:
    """Take statements out, with the comments that `lift` takes with them."""
    going = sorted(statements, key=source.start)
    edits: list[Edit] = []
    for statement in going:
        siblings = source.siblings(statement)
        if statement is siblings[0] and all(sibling in going for sibling in siblings):
            edits.append(Edit(source.start(statement), source.end(statement), "pass"))
        elif owns_lines(source, statement):
            edits.append(_remove_lines(source, statement, statement))
        else:
            edits.append(_remove_from_line(source, statement, going))
    return _merged(source, edits) if tidy else edits


def remove_decorator(source: Source, decorator: cst.Decorator) -> list[Edit]:
    first, last = source.line(decorator), _last_line(source, decorator.decorator)
    return [Edit(source.line_starts[first - 1], source.line_starts[last], "")]


def _remove_lines(source: Source, first: Statement, last: Statement) -> Edit:
    return Edit(source.line_starts[_first_line(source, first) - 1], source.line_starts[_last_line(source, last)], "")


def _remove_from_line(source: Source, statement: Statement, going: list[Statement]) -> Edit:
    line: list[Statement] = [
        sibling for sibling in source.siblings(statement) if source.parent(sibling) is source.parent(statement)
    ]
    place = line.index(statement)
    if any(each not in going for each in line[place + 1 :]):
        return Edit(source.start(statement), source.start(line[place + 1]), "")
    if place:
        return Edit(source.end(line[place - 1]), source.end(statement), "")
    return _remove_lines(source, statement, line[-1])


def _merged(source: Source, edits: list[Edit]) -> list[Edit]:
    """Join edits that touch, and do not leave two blank lines where there was one."""
    joined: list[Edit] = []
    for edit in sorted(edits, key=lambda each: each.start):
        if joined and edit.start <= joined[-1].end and not edit.text:
            joined[-1] = Edit(joined[-1].start, max(edit.end, joined[-1].end), joined[-1].text)
        else:
            joined.append(edit)
    for place, edit in enumerate(joined):
        if not edit.text and edit.start and {edit.start, edit.end} <= set(source.line_starts[:-1]):
            above, under = source.lines[source.line_at(edit.start) - 2], source.lines[source.line_at(edit.end) - 1]
            if not above.strip() and not under.strip():
                joined[place] = Edit(edit.start, edit.end + len(under), "")
    return joined


def torch_name(source: Source) -> tuple[str, list[Edit]]:
    """What the file calls torch, and the import to add if it has no name for it."""
    top = source.body(source.module)
    for alias in (alias for statement in top if isinstance(statement, cst.Import) for alias in statement.names):
        if alias.evaluated_name == "torch" or (alias.evaluated_name.startswith("torch.") and not alias.asname):
            return alias.evaluated_alias or "torch", []
    first = next(statement for statement in top if not must_come_first(source, statement))
    added = insert_before(source, first, written("import torch"))
    return "torch", [] if isinstance(added, Declined) else added


def add_import(source: Source, line: str) -> Rewrite:
    top = source.body(source.module)
    imports = list(
        itertools.takewhile(
            lambda one: must_come_first(source, one) or isinstance(one, (cst.Import, cst.ImportFrom)), top
        )
    )
    return insert_after(source, imports[-1], written(line)) if imports else insert_before(source, top[0], written(line))


def first_in(source: Source, compound: cst.CSTNode) -> Statement:
    """Behind a docstring."""
    body = source.body(source.block_of(compound))
    return next((statement for statement in body if not must_come_first(source, statement)), body[-1])


def declare_global(source: Source, statement: Statement, variables: Iterable[str]) -> Rewrite:
    """So that new code in this statement's function can set those of these names that are the module's."""
    function = source.scope(statement)
    declared = {item.name.value for item in source.find(function, cst.NameItem)}
    outer = [
        name for name in variables if name.isidentifier() and names.scope_of(source, statement, name) is source.module
    ]
    missing = [name for name in outer if name not in declared] if function is not source.module else []
    return insert_before(source, first_in(source, function), written(f"global {', '.join(missing)}")) if missing else []


def must_come_first(source: Source, statement: Statement) -> bool:
    is_docstring = isinstance(statement, cst.Expr) and isinstance(statement.value, cst.BaseString)
    return is_docstring or source.code(statement).startswith("from __future__")


def comments_above(source: Source, statement: Statement) -> list[Line]:
    return lift(source, statement)[: source.line(statement) - _first_line(source, statement)]


def unwrap(source: Source, compound: cst.If | cst.With) -> Rewrite:
    """Put a block's statements in its place."""
    return substitute(
        source, [compound], [*comments_above(source, compound), *lift_run(source, source.body(compound.body))]
    )


def move_after(source: Source, moved: Sequence[Statement], anchor: Statement) -> Rewrite:
    inserted = insert_after(source, anchor, [line for statement in moved for line in lift(source, statement)])
    return inserted if isinstance(inserted, Declined) else [*remove(source, moved), *inserted]


def move_before(source: Source, moved: Sequence[Statement], anchor: Statement) -> Rewrite:
    inserted = insert_before(source, anchor, [line for statement in moved for line in lift(source, statement)])
    return inserted if isinstance(inserted, Declined) else [*remove(source, moved), *inserted]
