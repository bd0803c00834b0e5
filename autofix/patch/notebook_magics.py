"""One cell's IPython syntax as plain Python, line by line. `_autofix` stands in for IPython's shell."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass, field

from autofix.patch.notebook import cell_lines
from autofix.patch.notebook_lexer import Lexer

_TIMERS = {"time", "timeit", "prun"}
_SHELL_ALIASES = {"cat", "cp", "ls", "mkdir", "mv", "rm", "rmdir"}
_RUN = {"cd", "env", "set_env", "pwd", "run", "sx", "system", "pylab"}
_INSTALLERS = {"pip", "conda", "mamba", "micromamba", "uv"}
_WITHOUT_EFFECT = {
    *("aimport", "autoreload", "autosave", "config", "load_ext", "reload_ext", "unload_ext", "matplotlib", "pdb"),
    *("autofix", "debug", "history", "lsmagic", "pinfo", "precision", "tb", "tensorboard", "who", "whos", "xmode"),
}
_CELLS_RUN = {"bash", "sh", "script", "writefile", "file"}
_CELLS_SHOWN = {"html", "HTML", "javascript", "js", "latex", "markdown", "svg"}

_TARGET = r"[\w.]+(?:\[[^\]]*\])*"
_ESCAPE = re.compile(
    rf"(?P<head>\s*(?:[(\[]?{_TARGET}(?:\s*,\s*{_TARGET})*,?[)\]]?\s*=\s*)?)(?P<sign>!!?|%(?=\w))(?P<rest>.*)"
)
_HELP = re.compile(r"\s*(?:\?.*|%{0,2}[\w.*\[\]]+\?\??\s*)")
_TIMER = re.compile(r"%\w+\s+(?:(?:-[nrplsTD]\s*[\w.]+|-[tcqo]|--[\w-]+)\s+)*")
_AUTOMAGIC = re.compile(r"(?:pip|conda|cd|ls|pwd|mkdir|cat|cp|mv|rm|run|env|time|timeit|load_ext) +[^\s=(,+*%<>].*")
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
    """Where the code is the original less a timing magic: the part that was left out."""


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
    cell.margin = _indent(rest[0])
    _translate_lines(cell, [line.removeprefix(cell.margin) for line in rest])
    if not _compiles(cell.code):
        # As in a notebook, the error comes only when the cell is reached. The user's Python may also be newer.
        code = "\n" * len(cell.header) + cell.code
        cell.lines = [Line(f"_autofix.execute({code!a}, {title!a})", len(cell.header) + 1, "\n".join(rest), True)]
    return cell


def _cell_magic(cell: Translation, body: list[str]) -> bool:
    """Handles the last line of the header, and says whether the body is Python to be run."""
    name, arguments = _split(cell.header[-1].strip()[2:])
    number, text = len(cell.header), "".join(line + "\n" for line in body)
    if name in _TIMERS or name == "capture":
        words = [word for word in arguments.split() if not word.startswith("--")]
        if name == "capture" and words and words[0].isidentifier():
            cell.lines.append(Line(f"{words[0]} = _autofix.captured()", number, "", True))
            cell.remarks.append((number, f"`{words[0]}` stays empty, because `%%capture` captures nothing here"))
        if name == "timeit":
            if setup := _TIMER.sub("", f"%timeit {arguments} ").strip():
                cell.lines.append(Line(setup, number, "", True))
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
        cell.remarks.append((number, f"the cell was skipped, because autofix does not know `%%{name}`"))
    return False


def _translate_lines(cell: Translation, lines: list[str]) -> None:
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
            timer = _TIMER.match(text, escape.start("sign")) if _split(rest)[0] in _TIMERS else None
            cut = slice(*timer.span()) if timer and index == start + 1 else None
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
    if name in _TIMERS and (timer := _TIMER.match(f"%{rest}")):
        statement = rest[timer.end() - 1 :]
        if name == "timeit":
            cell.remarks.append((number, "the statement of `%timeit` ran once"))
        if inner := _ESCAPE.fullmatch(statement):
            return _escaped(cell, number, head + inner["head"], inner["sign"], inner["rest"])
        return head + statement
    if name == "reset":
        cell.remarks.append((number, "`%reset` was skipped, so variables from before it stay"))
    elif name in _INSTALLERS or (not name and _INSTALL.search(rest)):
        cell.remarks.append((number, f"`{sign}{_split(rest)[0]}` was skipped, because {_NOT_INSTALLING}"))
    elif not name or name in _SHELL_ALIASES:
        return f"{head}_autofix.{'getoutput' if head.strip() else 'system'}({rest!a})"
    elif name in _RUN:
        return f"{head}_autofix.run_line_magic({name!a}, {arguments!a})"
    elif name not in _WITHOUT_EFFECT | _TIMERS:
        cell.remarks.append((number, f"`%{name}` was skipped, because autofix does not know it"))
    return head + ("None" if head.strip() else "pass")


def _split(magic: str) -> tuple[str, str]:
    name, *arguments = magic.split(maxsplit=1) or [""]
    return name, "".join(arguments).strip()


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _is_expression(text: str) -> bool:
    """`time / steps` is Python, and `ls`, `ls -l` and `cd /data` are not meant to be."""
    return _compiles(text) and not re.match(r"\w+$|\w+ +[-/.]\S", text)


def _compiles(code: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(code, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            return False
    return True
