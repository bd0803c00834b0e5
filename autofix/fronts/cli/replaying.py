"""What `--trace` does: the diagnosis comes from a file, unless the script fails in the same way here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from autofix.fronts.cli.flags import RunFlags
from autofix.fronts.cli.running import Run, open_run
from autofix.fronts.picks import with_picks
from autofix.model.job import InputError
from autofix.model.report import Report

if TYPE_CHECKING:
    from autofix.engine.replay import Replay


@dataclass(frozen=True)
class Replayed:
    """Stands in for a `Run`."""

    replay: Replay
    why_unchecked: str

    def propose(self, picks: Mapping[int, int] | None = None) -> Report:
        report = self.replay.report((picks or {}).get(0))
        return replace(report, notes=(*report.notes, self.why_unchecked)) if report.findings else report

    def propose_with(self, typed_picks: Sequence[str]) -> tuple[Report, dict[int, int]]:
        return with_picks(typed_picks, self.propose)


@contextmanager
def open_traced_run(flags: RunFlags, cwd: Path, steps: int | None = None) -> Iterator[Run | Replayed]:
    if flags.trace is None:
        with open_run(flags, cwd, steps) as run:
            yield run
        return
    from autofix.engine.replay import Replay

    replay = Replay(flags.trace, cwd, flags.options(cwd))
    if not flags.command or replay.finding is None:
        yield Replayed(replay, "To have a repair checked, add a script and arguments that fail in this way here.")
        return
    with ExitStack() as stack:
        try:
            run = stack.enter_context(open_run(flags, cwd, steps))
            report = run.propose()
        except InputError as error:
            obstacle = f"The script could not be run here: {error}"
        else:
            obstacle = "" if replay.is_reproduced_by(report) else f"The fault does not show here: {_instead(report)}."
        yield Replayed(replay, obstacle) if obstacle else run


def _instead(report: Report) -> str:
    if report.findings:
        return f"the script has another one first ({report.findings[0].kind})"
    if report.outcome == "other-failure":
        last = report.script_error.strip().rpartition("\n")[2]
        return f"the script fails for another reason ({last})" if last else "the script fails for another reason"
    return "the script runs without it" if report.outcome == "healthy" else report.notes[0].rstrip(".")
