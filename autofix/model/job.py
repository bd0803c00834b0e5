"""What the user asked to run, and under which limits."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

Sources = Mapping[Path, bytes]
"""File contents that stand in for what is on disk, by absolute path with symlinks resolved."""
ABSENT = b"\0no such file\0"
"""As contents in `Sources`: a run does not see the file."""
ON_DISK = b"\0as on disk\0"
"""As contents in `Sources`: a run sees the real file, which may be too large to hold."""

Layer = Literal["overlay", "landlock", "redirect"]
DetachStyle = Literal["detach", "data"]
Device = Literal["auto", "cpu"]


class InputError(Exception):
    """Bad usage or input. The message is shown to the user as it is."""


class Cancelled(Exception):
    """The caller asked for the work to stop."""


class Input(Protocol):
    """Standard input that every run reads from its beginning."""

    is_awaited: bool
    """Its writer has neither sent more nor closed it."""

    def opened(self) -> AbstractContextManager[int]:
        """A descriptor for one run."""

    def check(self) -> None:
        """Raises `InputError` if a run has not been given all of it."""


@dataclass(frozen=True)
class Job:
    """A command as the user would type it after `python`, or another program that starts Pythons."""

    command: tuple[str, ...]
    """`("train.py", "--epochs", "3")` or `("-m", "pkg.train", ...)`."""
    cwd: Path
    python: Path
    unsaved: Sources = field(default_factory=dict)
    """Editor buffers, which are run and edited in place of the files on disk."""
    input: Input | None = None
    """Without it, a run meets the end of the file at once."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Set for the interpreter, before it imports torch."""
    is_program: bool = False
    """`command` is a program with its arguments, after any `NAME=value` words: `("SEED=1", "bash", "run.sh")`."""
    turn: int = 0
    """Where a program runs Pythons one after another: how many of them run untraced, before the one to look at."""
    keeps_server: bool = False
    """The interpreter stays when the job is done, with torch imported, for the next such job."""


@dataclass(frozen=True)
class Access:
    """What a run may touch beyond the sandbox's defaults."""

    network: bool = False
    writable: tuple[Path, ...] = ()
    """Folders whose writes are real."""
    layer: Layer | None = None
    """Use this layer, not the strongest that works."""
    weak_consent: bool = False
    """The user accepts a sandbox that lets side effects out."""
    among_ranks: bool = False
    """The run is one rank of a job: torch may use the network, to meet the others."""
    settings_file: Path | None = None
    settings: frozenset[str] = frozenset()
    """The settings of that file that are in force, by parameter name."""

    def with_consent(self) -> Access:
        """The user has accepted a weak sandbox when asked, so no setting is behind it."""
        return replace(self, weak_consent=True, settings=self.settings - {"allow_weak_sandbox"})


@dataclass(frozen=True)
class Options:
    timeout: float = 600.0
    """Seconds that one run may take."""
    budget: float = 30.0
    """Seconds that a run goes on past the fault."""
    steps: int | None = None
    """Stop a run that shows no fault after this many updates, and call it healthy."""
    detach_style: DetachStyle = "detach"
    access: Access = Access()
    select: frozenset[str] = frozenset()
    """Report only these kinds, if any are named."""
    ignore: frozenset[str] = frozenset()
    sizes: bool = False
    """Keep the size of every gradient in the first run, for an overview."""
    device: Device = "auto"
    """With `cpu`, the CPU stands in for the GPU that the script asks for."""
