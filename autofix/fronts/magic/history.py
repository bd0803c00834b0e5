"""What the kernel has run, and how each cell ended, as far as that is known."""

from __future__ import annotations

import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Literal

_OUR_LINE = re.compile(r"\s*(?:%?autofix\b(?!\s*[=.(]).*|%(?:re|un)?load_ext +autofix\s*|%reset .*|#.*)?")
_RESET = re.compile(r"^%?reset +-s?fs?\s*$", re.MULTILINE)
_NO_SUCH_MAGIC = re.compile(r"UsageError: Cell magic `%%\S+` not found")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SHOWN_LINE = re.compile(r"^Cell In ?\[\d+\], line (\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Execution:
    count: int
    """The N of `In[N]`."""
    source: str
    ending: Literal["ran", "failed", "unknown"] = "unknown"
    error: str = ""
    line: int | None = None
    """The line at which it failed."""
    cell_id: str | None = None

    def failed(self, error: str, line: int | None) -> Execution:
        """`line` is a traceback's: IPython drops blank lines at the top, and turns a cell magic into one call."""
        code = self.source.lstrip()
        if _NO_SUCH_MAGIC.search(error):
            line = 1  # nothing of the cell ran
        elif line is not None:
            line = None if code.startswith("%%") else line + self.source.removesuffix(code).count("\n")
        return replace(self, ending="failed", error=error, line=line)


class History:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._executions = list(self._before_loading())

    def record(self, result: Any) -> None:
        if result is None or result.execution_count is None or not result.info.store_history:
            return
        execution = Execution(result.execution_count, result.info.raw_cell, "ran")
        if result.error_before_exec is not None:
            execution = replace(execution, ending="failed", line=1)
        elif (error := result.error_in_exec) is not None:
            execution = execution.failed(_described(error), self._in_cell(error.__traceback__)[1])
        self._executions.append(replace(execution, cell_id=getattr(result.info, "cell_id", None)))

    def executions(self) -> list[Execution]:
        """Since the last `%reset -f`, and without the cells that only call us."""
        start = max((n for n, execution in enumerate(self._executions) if _RESET.search(execution.source)), default=0)
        return [
            execution
            for execution in self._executions[start:]
            if not all(map(_OUR_LINE.fullmatch, execution.source.splitlines()))
        ]

    def _before_loading(self) -> Iterator[Execution]:
        """IPython 9 remembers every cell's error, and older versions only the last."""
        history = self._shell.history_manager
        errors = getattr(history, "exceptions", None)
        file, line = self._in_cell(getattr(sys, "last_traceback", None))
        last_failed = "".join(linecache.getlines(file)).strip()
        inputs = zip(history.input_hist_raw[1:-1], history.input_hist_parsed[1:-1], strict=True)
        for count, (source, as_python) in enumerate(inputs, 1):
            execution = Execution(count, source, "unknown" if errors is None else "ran")
            if errors is None and last_failed and as_python.strip() == last_failed:
                execution = execution.failed(_described(sys.last_value), line)
            elif error := (errors or {}).get(count):
                shown = _SHOWN_LINE.search(_COLOUR.sub("", "\n".join(error["traceback"])))
                execution = execution.failed(f"{error['ename']}: {error['evalue']}", int(shown[1]) if shown else None)
            yield execution

    def _in_cell(self, trace: TracebackType | None) -> tuple[str, int | None]:
        """The file name and line of the outermost frame that is a cell's."""
        frames = traceback.walk_tb(trace)
        own = (
            (frame.f_code.co_filename, line) for frame, line in frames if frame.f_globals is self._shell.user_global_ns
        )
        return next(own, ("", None))


def _described(error: BaseException | None) -> str:
    return "".join(traceback.format_exception_only(error))
