"""How the command ends: exit codes, signals, bad input and our own bugs."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from autofix.fronts.report.crash import crash_log, crash_name
from autofix.fronts.report.escape import printable_lines
from autofix.model.disk import NO_ROOM
from autofix.model.job import Cancelled, InputError

if TYPE_CHECKING:
    from autofix.model.report import Outcome

BAD_INPUT = 2
OUR_BUG = 70
EXIT_CODES: Mapping[Outcome, int] = {
    "healthy": 0,
    "applied": 0,
    "proposed": 1,
    "explained": 3,
    "undecided": 3,
    "other-failure": 4,
    "not-reproduced": 4,
}

_GET_TORCH = "Or install torch there: run that interpreter with `-m pip install torch`."
_MAKE_ROOM = "Make room on that disk. If it holds the temporary folder, TMPDIR can name another."
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def complain(message: str) -> None:
    with suppress(OSError):
        print("autofix:", "\n".join(printable_lines(message)), file=sys.stderr)


@contextmanager
def clean_exit() -> Iterator[None]:
    """Whatever happens inside, the user sees no traceback, and every `with` block is left in order."""
    _prepare_streams()
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    try:
        yield
    except InputError as error:
        complain(f"{error} {_GET_TORCH}" if "No module named 'torch'" in str(error) else str(error))
        sys.exit(BAD_INPUT)
    except Cancelled:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            complain(f"Cannot write {error.filename or 'a file'}: {error.strerror}. {_MAKE_ROOM}")
            sys.exit(BAD_INPUT)
        complain(f"This is a bug in autofix, not in your script ({crash_name(error)}).\n{_log_crash(error)}")
        sys.exit(OUR_BUG)


def _prepare_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _stop(number: int, _frame: object) -> None:
    for other in _STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(other, lambda *_: None)
    sys.exit(128 + number)


def _log_crash(error: Exception) -> str:
    import platform
    import tempfile
    from importlib.metadata import version

    from autofix.files.state import state_folder

    heading = f"autofix {version('torch-autofix')}, Python {platform.python_version()}, {platform.platform()}"
    log = f"{heading}\n\n{crash_log(error)}"
    folder = state_folder() / "logs"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, prefix="crash-", suffix=".log", delete=False) as file:
            file.write(log.encode(errors="backslashreplace"))
    except OSError:
        return f"No log could be written to {folder}. Please put this in your report:\n{log}"
    return f"Please attach this log to your report: {file.name}"
