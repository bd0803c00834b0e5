"""One cell's IPython syntax as plain Python, line by line. `_autofix` stands in for IPython's shell."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from itertools import dropwhile
from textwrap import dedent

from autofix.files.notebook import cell_lines
from autofix.guest.notebook.wrappers import (
    NOT_RUN,
    WRAPPERS,
    compiles,
    line_code,
    nodes_of,
    runs,
    setup_code,
    statement_in,
)
from autofix.notebook.lexer import Lexer

_SHELL_ALIASES = {"cat", "cp", "ls", "mkdir", "mv", "rm", "rmdir"}
_RUN = {"cd", "env", "set_env", "pwd", "run", "sx", "system", "pylab"}
_INSTALLERS = {"pip", "conda", "mamba", "micromamba", "uv"}
_WITHOUT_EFFECT = {
    *("aimport", "autoreload", "autosave", "config", "load_ext", "reload_ext", "unload_ext", "matplotlib", "pdb"),
    *("autofix", "history", "lsmagic", "pinfo", "precision", "tb", "tensorboard", "who", "whos", "xmode"),
}
_CELLS_RUN = {"bash", "sh", "script", "writefile", "file"}
_CELLS_SHOWN = {"html", "HTML", "javascript", "js", "latex", "markdown", "svg"}

_TARGET = r"[\w.]+(?:\[[^\]]*\])*"
_ESCAPE = re.compile(
    rf"(?P<head>\s*(?:[(\[]?{_TARGET}(?:\s*,\s*{_TARGET})*,?[)\]]?\s*=\s*)?)(?P<sign>!!?|%(?=\w))(?P<rest>.*)"
)
_HELP = re.compile(r"\s*(?:\?.*|%{0,2}[\w.*\[\]]+\?\??\s*)")
_AUTOMAGIC = re.compile(
    r"(?:pip|conda|cd|ls|pwd|mkdir|cat|cp|mv|rm|run|env|time|timeit|[lm]?prun|memit|load_ext) +[^\s=(,+*%<>].*"
)
_INSTALL = re.compile(
    r"(?:^|[;&|]\s*)\s*(?:sudo\s+)?(?:\S+\s+-m\s+|uv\s+)?(?:pip[\d.]*|conda|(?:micro)?mamba|apt(?:-get)?)\s"
    r"(?:[^;&|]*\s)?(?:install|uninstall|remove|update|upgrade)\b"
)
_FUTURE = re.compile(r"from\s+__future__\s+import\s+\(?(?P<names>[\w\s,]*)")
_NOT_INSTALLING = "autofix installs nothing"


@dataclass(frozen=True)
class Line:
    code: str
    number: int
    original: str
    """Several lines of the cell, where one magic spans them."""
    rewritten: bool = False
    cut: slice | None = None
    """Where the code is the original less a magic that wraps it: the part that was left out."""


@dataclass
class Translation:
    header: list[str] = field(default_factory=list)
    """The lines above the code: blank ones and cell magics."""
    margin: str = ""
    """The indentation of the whole cell, which IPython ignores."""
    lines: list[Line] = field(default_factory=list)
    futures: list[str] = field(default_factory=list)
    remarks: list[tuple[int, str]] = field(default_factory=list)
    """What is not done as IPython would do it, by line."""
    written_module: str = ""
    """The Python file that this cell is, by `%%writefile`."""

    @property
    def code(self) -> str:
        return "".join(line.code + "\n" for line in self.lines)


def translate(source: str, title: str) -> Translation:
    """`title` names the cell in a syntax error."""
    cell, rest = Translation(), cell_lines(source)
    while rest and (not rest[0].strip() or rest[0].lstrip().startswith("%%")):
        cell.header.append(rest.pop(0))
        if cell.header[-1].strip() and not _cell_magic(cell, rest):
            return cell
    if not rest:
        return cell
    _translate_lines(cell, rest)
    if not compiles(cell.code):
        # As in a notebook, the error comes only when the cell is reached. The user's Python may also be newer.
        code = "\n" * len(cell.header) + cell.code
        cell.lines = [Line(f"_autofix.execute({code!a}, {title!a})", len(cell.header) + 1, "\n".join(rest), True)]
    _remark_on_calls(cell)
    return cell


def _cell_magic(cell: Translation, body: list[str]) -> bool:
    """Handles the last line of the header, and says whether the body is Python to be run."""
    name, arguments = _split(cell.header[-1].strip()[2:])
    number, text = len(cell.header), "".join(line + "\n" for line in body)
    if name in WRAPPERS:
        words = [word for word in arguments.split() if not word.startswith("--")]
        if name == "capture" and words and words[0].isidentifier():
            cell.lines.append(Line(f"{words[0]} = _autofix.captured()", number, "", True))
            cell.remarks.append((number, f"`{words[0]}` stays empty, because `%%capture` captures nothing here"))
        if setup := setup_code(name, arguments):
            cell.lines.append(Line(setup, number, "", True))
        if name == "timeit":
            cell.remarks.append((number, "the body of `%%timeit` ran once"))
        return True
    if name in _CELLS_RUN and name not in ("writefile", "file") and any(map(_INSTALL.search, body)):
        text = "".join(line + "\n" for line in body if not _INSTALL.search(line))
        cell.remarks.append((number, f"some lines were skipped, because {_NOT_INSTALLING}"))
    if name in _CELLS_RUN:
        call = f"_autofix.run_cell_magic({name!a}, {arguments!a}, {text!a})"
        cell.lines.append(Line(call, number, "\n".join(body), True))
        if name in ("writefile", "file") and re.fullmatch(r"[\w./][\w./-]*\.py", arguments):
            cell.written_module = arguments
    elif name not in _CELLS_SHOWN:
        is_run = runs(name, _as_python(body))
        cell.remarks.append((number, _unknown_cell_magic(name, is_run)))
        return is_run
    return False


def _as_python(body: list[str]) -> str:
    # Further cell magics are judged in their turn.
    lines = list(dropwhile(lambda line: not line.strip() or line.lstrip().startswith("%%"), body))
    trial = Translation()
    _translate_lines(trial, [*lines, ""])  # with a second line, prose such as `run the tests` is no automagic
    return trial.code


def _unknown_cell_magic(name: str, is_run: bool) -> str:
    if is_run:
        return f"the body of `%%{name}` ran as plain Python, because autofix does not know that magic"
    return f"the cell was skipped, because autofix cannot run the body of `%%{name}` as the notebook's Python"


def _unknown_line_magic(name: str, is_run: bool) -> str:
    if is_run:
        return f"the statement of `%{name}` ran as plain Python, because autofix does not know that magic"
    return f"`%{name}` was skipped, because autofix does not know it"


def _remark_on_calls(cell: Translation) -> None:
    """The runner decides on `get_ipython().run_cell_magic(...)` by the same rules, but it cannot add a note."""
    for call in nodes_of(cell.code) if "magic(" in cell.code else ():
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
            continue
        method, number = call.func.attr, cell.lines[call.lineno - 1].number
        words = [word.value for word in call.args if isinstance(word, ast.Constant) and isinstance(word.value, str)]
        if method == "magic" and words and ast.unparse(call.func.value) == "get_ipython()":
            method, words = "run_line_magic", list(_split(words[0].lstrip("%")))
        known = WRAPPERS | _RUN | _WITHOUT_EFFECT | _CELLS_RUN | _CELLS_SHOWN
        if method not in ("run_cell_magic", "run_line_magic") or (words and words[0] in known):
            continue
        if method == "run_cell_magic" and len(words) == 3:
            remark = _unknown_cell_magic(words[0], runs(words[0], dedent(words[2])))
        elif method == "run_line_magic" and len(words) == 2:
            remark = _unknown_line_magic(words[0], bool(line_code(*words)))
        else:
            remark = f"`{method}` is given computed text, which was skipped unless it is Python or a known magic"
        cell.remarks.append((number, remark))


def _translate_lines(cell: Translation, lines: list[str]) -> None:
    cell.margin = _indent(lines[0])
    lines = [line.removeprefix(cell.margin) for line in lines]
    lexer, index = Lexer(), 0
    while index < len(lines):
        text, number, start = lines[index], len(cell.header) + index + 1, index
        index += 1
        if len(lines) == 1 and (_AUTOMAGIC.fullmatch(text) or text in ("ls", "pwd")) and not _is_expression(text):
            cell.lines.append(Line(_escaped(cell, number, "", "%", text), number, text, True))
        elif lexer.at_statement and (escape := _ESCAPE.fullmatch(text)) and not _HELP.fullmatch(text):
            rest = escape["rest"]
            while rest.endswith("\\") and index < len(lines):
                rest, index = f"{rest[:-1]} {lines[index]}", index + 1
            code = _escaped(cell, number, escape["head"], escape["sign"], rest)
            statement = code.removeprefix(escape["head"])
            is_inline = index == start + 1 and escape["sign"] == "%" and text.rstrip().endswith(" " + statement)
            cut = slice(escape.start("sign"), len(text.rstrip()) - len(statement)) if is_inline else None
            cell.lines.append(Line(code, number, "\n".join(lines[start:index]), True, cut))
        elif lexer.at_statement and _HELP.fullmatch(text):
            cell.lines.append(Line(_indent(text) + "pass", number, text, True))
        elif lexer.at_statement and _FUTURE.match(text):
            lexer.feed(text)
            while not lexer.at_statement and index < len(lines):
                lexer.feed(lines[index])
                index += 1
            statement = "\n".join(lines[start:index])
            # Every other feature is always on.
            cell.futures += re.findall(r"\bannotations\b", statement)
            cell.lines.append(Line("pass", number, statement, True))
        else:
            lexer.feed(text)
            cell.lines.append(Line(text, number, text))


def _escaped(cell: Translation, number: int, head: str, sign: str, rest: str) -> str:
    """The Python for a `!` or `%` line. `head` is its indentation and any assignment."""
    name, arguments = _split(rest) if sign == "%" else ("", rest)
    if name == "reset":
        cell.remarks.append((number, "`%reset` was skipped, so variables from before it stay"))
    elif name in _INSTALLERS or (not name and _INSTALL.search(rest)):
        cell.remarks.append((number, f"`{sign}{_split(rest)[0]}` was skipped, because {_NOT_INSTALLING}"))
    elif not name or name in _SHELL_ALIASES:
        return f"{head}_autofix.{'getoutput' if head.strip() else 'system'}({rest!a})"
    elif name in _RUN:
        return f"{head}_autofix.run_line_magic({name!a}, {arguments!a})"
    elif name not in _WITHOUT_EFFECT:
        statement = line_code(name, arguments)
        if name not in WRAPPERS and name not in NOT_RUN and _wraps_python(arguments):
            statement = statement_in(arguments)
        if name not in WRAPPERS:
            cell.remarks.append((number, _unknown_line_magic(name, bool(statement))))
        elif name == "timeit":
            cell.remarks.append((number, "the statement of `%timeit` ran once"))
        if inner := _ESCAPE.fullmatch(statement):
            return _escaped(cell, number, head + inner["head"], inner["sign"], inner["rest"])
        if statement:
            return head + statement
    return head + ("None" if head.strip() else "pass")


def _wraps_python(arguments: str) -> bool:
    """As in `%unknown %time train()`."""
    inner = _ESCAPE.fullmatch(statement_in(arguments))
    return bool(inner and inner["sign"] == "%" and _split(inner["rest"])[0] in WRAPPERS)


def _split(magic: str) -> tuple[str, str]:
    name, *arguments = magic.split(maxsplit=1) or [""]
    return name, "".join(arguments).strip()


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _is_expression(text: str) -> bool:
    """`time / steps` is Python, and `ls`, `ls -l` and `cd /data` are not meant to be."""
    return compiles(text) and not re.match(r"\w+$|\w+ +[-/.]\S", text)
