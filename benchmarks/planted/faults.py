"""A fault that a pattern offers, before any run has shown that it is one."""

from __future__ import annotations

from dataclasses import dataclass

from benchmarks.planted.programs import Files


@dataclass(frozen=True)
class Alternative:
    """Another right repair of the fault, which learns something else than the healthy program."""

    title: str
    files: Files
    lenient: bool = False


@dataclass(frozen=True)
class Fault:
    kind: str
    broken: Files
    """The lines that a report may blame end in `syntax.BLAME`."""
    witness: Files | None = None
    """If the fault keeps the program's meaning, a lenient run of this prints what the healthy program does."""
    alternatives: tuple[Alternative, ...] = ()
    may_run: bool = False
    """The fault also counts if the program does not crash, but prints other figures."""
