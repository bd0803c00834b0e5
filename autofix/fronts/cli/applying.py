"""What `apply` does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autofix.files.apply import apply_changes
from autofix.files.diff import relative_name
from autofix.fronts.cli.exits import EXIT_CODES
from autofix.fronts.cli.flags import Requirement, RunFlags
from autofix.fronts.cli.next_step import with_pick_commands
from autofix.fronts.cli.output import emit_report, report_page
from autofix.fronts.cli.parsing import working_folder
from autofix.fronts.cli.picks import ask_for_pick
from autofix.fronts.cli.replaying import Replayed, open_traced_run
from autofix.fronts.cli.running import Run
from autofix.fronts.cli.terminal import confirm, is_interactive
from autofix.fronts.gate import gated
from autofix.fronts.picks import open_choices
from autofix.fronts.report.escape import printable
from autofix.fronts.report.page import Page
from autofix.fronts.report.snippet import show_changes
from autofix.fronts.report.text import show_news, show_report
from autofix.model.report import Report


@dataclass(frozen=True)
class Terms:
    """On which the user lets a repair be written."""

    yes: bool
    unsafe: bool
    require: Requirement


def run_apply(flags: RunFlags, typed_picks: Sequence[str], steps: int | None, terms: Terms) -> int:
    cwd = working_folder()
    page = report_page(flags.format) if flags.format == "text" or not terms.yes else None
    with open_traced_run(flags, cwd, steps) as run:
        report = _choose(run, typed_picks, terms, page, cwd)
    if report.outcome == "proposed" and (terms.yes or confirm("Write it?")):
        apply_changes(report.changes, cwd)
        report = replace(report, outcome="applied")
    shown, report = report.notes, with_pick_commands(report, flags, steps)
    if page and report.findings:
        for note in report.notes[len(shown) :]:
            page.line(printable(note))
        page.say(_ending(report, cwd), "bold")
    emit_report(report, flags.format, cwd)
    return EXIT_CODES[report.outcome]


def _choose(run: Run | Replayed, typed_picks: Sequence[str], terms: Terms, page: Page | None, cwd: Path) -> Report:
    report, picks = run.propose_with(typed_picks)
    report = gated(report, terms.unsafe, terms.require)
    if page is None:
        return report
    show_report(page, report, cwd)
    page.line()
    first, may_ask = report, is_interactive() and not terms.yes
    while may_ask and report.outcome in ("proposed", "undecided") and (choices := open_choices(report.findings, picks)):
        index = choices[0]
        if (answer := ask_for_pick(report.findings, index)) is None:
            break
        picks[index] = answer
        if answer != report.findings[index].picked:
            earlier, report = report, gated(run.propose(picks), terms.unsafe, terms.require)
            page.line()
            show_news(page, report, earlier, cwd)
    if report.outcome == "proposed" and report.changes != first.changes:
        page.say("To be written:", "bold")
        show_changes(page, report.changes, cwd)
        page.line()
    return report


def _ending(report: Report, cwd: Path) -> str:
    if report.outcome == "applied":
        names = ", ".join(relative_name(change.path, cwd) for change in report.changes)
        return f"Wrote {names}. Take it back with `autofix undo`."
    if report.outcome == "proposed" and not is_interactive():
        return "Nothing was written. To write without being asked, add `--yes`."
    if report.outcome == "undecided":
        return "Nothing was written: only you can answer the question."
    return "Nothing was written."
