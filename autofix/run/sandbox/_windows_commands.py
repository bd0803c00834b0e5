"""What differs about a command on Windows: batch files, PowerShell, and backslashes that are not escapes."""

from __future__ import annotations

import re
import shlex
import shutil
from pathlib import Path

from autofix.model.job import InputError

_READ_BY_CMD = re.compile(r'[&|<>^%"\r\n]')


def split_line(line: str) -> list[str]:
    if _READ_BY_CMD.search(line.replace('"', "")):
        raise InputError(f"On Windows a command with shell syntax has to be in a .bat or .ps1 file: {line!r}.")
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.quotes, words.escape, words.commenters = True, '"', "", ""
    return list(words)


def shell_command(file: Path, arguments: list[str]) -> list[str] | None:
    """The words that run a script of one of Windows's own shells."""
    suffix = file.suffix.lower()
    if suffix in (".bat", ".cmd"):
        # Windows hands it to cmd, for which no quoting is safe.
        if found := next(filter(_READ_BY_CMD.search, (str(file), *arguments)), None):
            raise InputError(f"cmd would read {found!r} as syntax. Put that text inside the batch file.")
        return [str(file), *arguments]
    if suffix == ".ps1":
        shell = shutil.which("pwsh") or shutil.which("powershell")
        if shell is None:
            raise InputError(f"{file.name} needs PowerShell, which is not on PATH.")
        return [shell, "-NoProfile", "-NonInteractive", "-File", str(file), *arguments]
    return None
