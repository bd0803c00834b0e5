"""What autofix found and what it proposes. Positions always refer to the source as the user has it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from autofix.model.job import Layer, Sources

Grade = Literal["exact", "sound", "unchecked", "refused"]
Outcome = Literal["healthy", "proposed", "applied", "explained", "undecided", "other-failure", "not-reproduced"]

KINDS = (
    "inplace-flag",
    "inplace-operator",
    "inplace-method",
    "inplace-index",
    "inplace-view",
    "inplace-buffer",
    "inplace-leaf",
    "early-step",
    "shared-graph",
    "missing-detach",
    "accumulator",
    "carried-state",
    "frozen-input",
    "old-value",
    "hoisted",
    "derived-in-init",
    "non-leaf",
    "cut-graph",
    "needs-detach",
    "non-scalar",
    "kept-graph",
    "missing-zero-grad",
    "dead-optimizer",
    "leaked-gradient",
    "lost-gradient",
    "missing-step",
    "idle-clip",
    "scaled-gradient",
    "unstepped-parameter",
    "unregistered-parameter",
    "replaced-parameter",
    "ddp-unused",
    "cut-term",
    "reentrant-checkpoint",
    "unused-input",
    "none-grad",
    "inference-tensor",
    "attached-copy",
    "masked-nan",
    "nan-gradient",
    "wrong-backward",
    "misuse",
    "unknown",
)
"""`unknown` is an autograd error whose cause the runs did not show."""


def worst(grades: Iterable[Grade]) -> Grade:
    return max(grades, key=get_args(Grade).index)


@dataclass(frozen=True, order=True)
class Span:
    """A stretch of source. Lines and columns count from 1, in characters; the end column is just past it."""

    file: Path
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int = 0
    """In a notebook: the place of the cell among all cells, from 1. The lines then count within that cell."""


@dataclass(frozen=True)
class Related:
    role: str
    """One word: `saved`, `changed`, `made`, `used`, `freed`, `step`, `called` or `fails`."""
    span: Span
    note: str
    """What happens there, as a label under the marked expression."""


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: bytes
    after: bytes


@dataclass(frozen=True)
class Repair:
    title: str
    grade: Grade
    assumes: str
    evidence: tuple[str, ...]
    changes: tuple[FileChange, ...]
    """This repair alone, on the user's source. Where it rewrites an earlier repair's lines, it includes that one."""
    choice: str = ""
    """Where a finding has several readings: what the model learns under this one."""


@dataclass(frozen=True)
class Refusal:
    title: str
    reason: str


@dataclass(frozen=True)
class Question:
    """Asked where the runs cannot tell what the script means. The finding's repairs are its answers."""

    text: str
    difference: str = ""
    """Where the answers were measured to part."""
    unwritten: tuple[str, ...] = ()
    """Further answers, for which no edit passed."""


@dataclass(frozen=True)
class Upstream:
    """For a fault in an installed package. Nothing here is ever written."""

    package: Path
    """Its folder, or its single module."""
    patches: tuple[Repair, ...] = ()
    """Edits to the package that passed the checks, likeliest first."""
    question: str = ""
    """What they answer, where the runs cannot tell what the package means."""

    @property
    def name(self) -> str:
        return self.package.name.removesuffix(".py")


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    """The cause, in one sentence. Code is set in backticks."""
    detail: str
    """A second sentence: why autograd objects, or what the model learns instead."""
    culprit: Span
    culprit_note: str
    related: tuple[Related, ...] = ()
    repairs: tuple[Repair, ...] = ()
    """The likeliest first, then those that also pass and learn something else."""
    refused: tuple[Refusal, ...] = ()
    picked: int | None = 0
    """The index of the repair that the report's `changes` hold. None while the question is open."""
    question: Question | None = None
    upstream: Upstream | None = None
    advice: str = ""
    """What to do, where its kind does not say enough."""

    @property
    def spans(self) -> tuple[Span, ...]:
        return self.culprit, *(related.span for related in self.related)


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    sandbox: Layer | None
    """None for the trace of a real job."""
    findings: tuple[Finding, ...] = ()
    changes: tuple[FileChange, ...] = ()
    """All picked repairs together."""
    notes: tuple[str, ...] = ()
    """Sentences for the user: how far a healthy run got, a later unrelated error, what the sandbox blocked."""
    script_error: str = ""
    """The end of the script's own error output, where it failed for a reason that is not autograd's."""
    sources: Sources = field(default_factory=dict)
    """Every file that a finding points into, as it was read."""
    checked: tuple[str, ...] = ()
    """For a healthy run: what was looked at, a line for each check."""


@dataclass(frozen=True)
class Verdict:
    """The grade of someone else's patch."""

    grade: Grade
    sandbox: Layer | None
    evidence: tuple[str, ...] = ()
    assumes: str = ""
    reason: str = ""
    """Why it is refused or unchecked."""
    findings: tuple[Finding, ...] = ()
    """The faults of the program without the patch."""
    sources: Sources = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    against: str = ""
    """The git revision that the working tree was compared with, if that has no fault. `findings` are then new ones."""
    parts_at: int | None = None
    """The first step at which the two differ, from 1."""
    has_reference: bool = True
    """False where that revision fails, or does not train."""
