"""Which magics wrap Python that runs in the user's namespace, and where in their text that Python is.

The notebook's runner loads this file in the user's interpreter. Standard library, Python 3.8.
"""

from __future__ import annotations

import ast
import re
import warnings

WRAPPERS = {
    *("time", "timeit", "prun", "capture", "debug", "memit", "mprun", "lprun", "snakeviz", "pyinstrument"),
    *("scalene", "scrun", "viztracer", "memray_flamegraph"),
}
"""Their code always runs."""
NOT_RUN = {
    *("python", "python2", "python3", "pypy", "px", "cython", "cython_inline", "cython_pyximport", "pythran"),
    *("sql", "bigquery", "R", "julia", "octave", "perl", "ruby", "cmd", "sx", "system", "!", "ai"),
    *("skip", "ignore", "add_to", "writetemplate", "alias", "macro", "edit", "load", "save", "store", "page"),
    *("config", "html", "HTML", "javascript", "js", "latex", "markdown", "svg"),
}
"""Their text may look like Python, but it is another language, or it runs elsewhere or not at all."""

_OPTION = re.compile(r"--?[A-Za-z]\S*\s*|--(?:\s+|$)")
_VALUE = re.compile(r"""(?:"[^"]*"|'[^']*'|\S+)\s*""")
_PLAINLY_A_VALUE = re.compile(r"\d+\s+[(\[]|[\w./]+\s+--?[A-Za-z]")
"""These would also compile together with what follows them."""


def statement_in(arguments: str) -> str:
    """What follows the options. A word after an option is its value, unless the Python starts there."""
    rest = arguments.lstrip()
    while option := _OPTION.match(rest):
        rest = rest[option.end() :]
        if _OPTION.match(rest) or rest.startswith(("!", "%")) or not (value := _VALUE.match(rest)):
            continue
        if _PLAINLY_A_VALUE.match(rest) or not compiles(rest):
            rest = rest[value.end() :]
    return rest


def line_code(name: str, arguments: str) -> str:
    """The Python that a line magic runs, or nothing."""
    statement = statement_in(arguments)
    # `%plot size=3` sets an option, and no variable.
    is_option = re.fullmatch(r"""\w+=(?:[\w.-]+|"[^"]*"|'[^']*')\s*""", statement)
    return statement if runs(name, statement) and (name in WRAPPERS or not is_option) else ""


def setup_code(name: str, arguments: str) -> str:
    """The Python on a cell magic's own line, which runs before the body."""
    statement = statement_in(arguments)
    return statement if name in WRAPPERS and _acts(statement) else ""


def runs(name: str, code: str) -> bool:
    """An unknown magic is taken to run its text if that is Python which does something."""
    return name in WRAPPERS or (name not in NOT_RUN and _acts(code))


def compiles(code: str | bytes) -> bool:
    """As a file, or as a cell, where `await` needs no function."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(code, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return True


def nodes_of(code: str) -> list[ast.AST]:
    """Empty if it is not Python."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(ast.walk(ast.parse(code))) if compiles(code) else []


def _acts(code: str) -> bool:
    """A word, a path, JSON and `key: value` are all valid Python, and do nothing."""
    return any(
        node.value is not None
        if isinstance(node, ast.AnnAssign)
        else isinstance(node, (ast.Call, ast.Await, ast.stmt)) and not isinstance(node, (ast.Expr, ast.Pass))
        for node in nodes_of(code)
    )
