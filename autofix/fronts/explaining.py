"""What `explain` says, on the command line and to an agent: a kind's page, or the kinds that fit an error."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from autofix.kinds import logs, page_path
from autofix.kinds.matching import match
from autofix.model.job import InputError
from autofix.model.report import KINDS

_LONGEST_NAME = 40
_ON_RANKS = re.compile(r"\[(?:rank|default)\d+\]|ChildFailedError")


@dataclass(frozen=True)
class Explanation:
    heading: str
    kinds: tuple[str, ...]
    """Those that can be behind the error."""
    advice: str
    """Where the error names its own cause."""
    command: tuple[str, ...]
    """What was run, as far as the traceback shows it."""
    remark: str
    """What the user has to add to that command, or do in its place."""


def explained(typed: str, cwd: Path) -> str | Explanation:
    """The kind that is named, or what fits the error that is given or that the named file holds."""
    name = typed.strip()
    if name in KINDS:
        return name
    file = cwd / os.path.expanduser(name) if name.isprintable() else cwd
    if os.path.isfile(file):
        if file.suffix in (".py", ".ipynb", ".sh"):
            raise InputError(f"{name} is a program, not an error. Run it with `autofix propose {shlex.quote(name)}`.")
        try:
            with file.open("rb") as opened:
                return explained_error(logs.read_log(opened), cwd, name)
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
    if re.fullmatch(r"\S*\w\.(?:log|txt|out|err)", name):
        raise InputError(f"There is no file {name}.")
    found = match(logs.cleaned(name))
    is_short = len(name) <= _LONGEST_NAME and ":" not in name and len(name.split()) <= 3
    if is_short and not (found and (found.is_certain or "NoneType" in name or " " in name)):
        page_path(name)  # raises, with the near matches
    return explained_error(name, cwd, "that text")


def explained_error(log: str, cwd: Path, source: str) -> Explanation:
    text = logs.cleaned(log)
    found = match(text)
    if found is None:
        raise InputError(
            f"There is no error of autograd's in {source}. For faults that raise none, run `autofix check` on the "
            "script. `autofix explain` lists the kinds."
        )
    advice = ""
    if not found.is_certain:
        heading = f'"{found.words}" is not an error of autograd\'s, but can come from a gradient fault:'
    elif found.reason:
        from autofix.repair.misuse import REASONS

        cause, advice = REASONS[found.reason]
        heading = f"The error says that {cause}."
    elif len(found.kinds) == 1:
        heading = f'"{found.words}" comes from this kind of fault:'
    else:
        heading = f'"{found.words}" comes from one of these kinds of fault, and only a run can tell which:'
    if logs.is_from_notebook(text):
        remark = "In the notebook, run `%load_ext autofix` and then `%autofix` after the failed cell."
        return Explanation(heading, found.kinds, advice, (), remark)
    command = _command(text, cwd)
    if _ON_RANKS.search(log):
        remark = "The job ran on several ranks: put its launcher in front, such as `torchrun --nproc-per-node 2`."
    else:
        remark = "Add the arguments with which it failed." if command else "Name the command with which it failed."
    return Explanation(heading, found.kinds, advice, command, remark)


def _command(text: str, cwd: Path) -> tuple[str, ...]:
    if test := logs.failed_test(text):
        return "pytest", test
    entry = logs.entry_of(text)
    if entry is None:
        return ()
    name, is_module = entry
    # The error may be from another machine: take the longest end of its path that is here too.
    parts = PureWindowsPath(name).parts[bool(PureWindowsPath(name).anchor) :]
    here = next((parts[at:] for at in range(len(parts)) if os.path.isfile(cwd.joinpath(*parts[at:]))), None)
    if is_module:
        *package, file = here or parts[-2 if parts[-1] == "__main__.py" else -1 :]
        return "-m", ".".join([*package, file.removesuffix(".py")]).removesuffix(".__main__")
    if os.path.isabs(name) and os.path.isfile(name) and not Path(name).is_relative_to(cwd):
        return (name,)
    return ("/".join(here) if here else parts[-1],)
