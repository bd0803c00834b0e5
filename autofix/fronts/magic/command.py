"""What `%autofix` does."""

from __future__ import annotations

import argparse
import sys
import traceback
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from autofix.files.apply import apply_changes
from autofix.files.diff import relative_name
from autofix.files.notebook import KERNEL_HISTORY, is_notebook
from autofix.fronts.magic.arguments import options_of, parse, parser
from autofix.fronts.magic.device import device_released
from autofix.fronts.magic.history import History
from autofix.fronts.magic.output import Output
from autofix.fronts.magic.replay import Replay, as_notebook
from autofix.fronts.report.cells import changed_cells
from autofix.fronts.report.page import Page
from autofix.fronts.report.text import show_report
from autofix.model.job import InputError, Job
from autofix.model.report import FileChange, Report
from autofix.notebook.script import Step
from autofix.notebook.session import NotebookSession

_FROM_RERUNS = (
    "The fault does not show when each cell runs once, as it now stands: it comes from running cells again. "
    "Restarting the kernel and running them in order also clears it."
)
_NOT_REPLAYED = (
    "In[{}] failed in the kernel, but not when the cells were run again in a new process. "
    "The failure may depend on a random draw, or on something that no cell set."
)


def _offer_answers(report: Report, line: str, page: Page) -> None:
    page.line()
    for answer in range(1, len(report.findings[-1].repairs) + 1):
        command = f"%autofix --pick {len(report.findings)}:{answer} {line}".strip()
        page.say(f"`{command}` gives you the repair for answer {answer}.", "bold")


class Command:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.history = History(shell)
        self._cells: dict[int, str] = {}
        self._files: list[FileChange] = []
        self._offered: dict[str, int] = {}

    def autofix(self, line: str) -> None:
        """Find the autograd fault in the executed cells and offer a repair. `%autofix --help` lists the options."""
        output = Output(self._shell)
        # Nothing is raised: an error of ours would replace the user's for `%debug`.
        try:
            self._run(line, output)
            return
        except KeyboardInterrupt:
            message = "Interrupted. Nothing was changed."
        except InputError as error:
            message = f"autofix: {error}"
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = f"This is a bug in autofix, not in your cells: {error!r} at {place.filename}:{place.lineno}."
        with output.page() as page:
            page.say(message, "bold yellow")

    def _run(self, line: str, output: Output) -> None:
        given = parse(line)
        if given.help:
            with output.page() as page:
                page.say(parser().format_help())
        elif given.write:
            self._write(output)
        elif given.offer:
            if given.offer not in self._cells:
                raise InputError(f"the last report has no repair for In[{given.offer}].")
            self._shell.set_next_input(self._cells[given.offer])
        else:
            self._cells, self._files = {}, []
            report = self._diagnose(given, output)
            with output.page() as page:
                show_report(page, report, Path.cwd())
                if report.outcome == "proposed":
                    self._offer(report, page)
                elif report.outcome == "undecided":
                    _offer_answers(report, line, page)

    def _diagnose(self, given: argparse.Namespace, output: Output) -> Report:
        executions = self.history.executions()
        if not executions:
            raise InputError("no cell has run yet. Use `%autofix` in a cell of its own, after the one that fails.")
        # The cells' own `%cd` lines are replayed, so the run starts where the kernel did.
        folder = Path(self._shell.history_manager.dir_hist[0]).resolve()
        job = Job((KERNEL_HISTORY,), folder, Path(sys.executable), {folder / KERNEL_HISTORY: as_notebook(executions)})

        def propose(steps: list[Step]) -> Report:
            output.progress("Starting")
            room = device_released(self._shell.user_global_ns, output.progress)
            with (
                nullcontext() if given.device == "cpu" else room,
                NotebookSession(job, options_of(given), output.progress, steps) as session,
            ):
                return session.propose(dict(given.pick))

        replay = Replay(executions, self._offered)
        report = propose(replay.once_each())
        may_need_reruns = report.outcome == "other-failure" or (report.outcome == "healthy" and replay.failure)
        if may_need_reruns and replay.as_it_happened() != replay.once_each():
            again = propose(replay.as_it_happened())
            if again.findings and report.outcome == "healthy":
                again = replace(again, notes=(_FROM_RERUNS, *again.notes))
            report = again if again.findings or report.outcome == "healthy" else report
        if report.outcome == "healthy" and replay.failure:
            return replace(report, notes=(*report.notes, _NOT_REPLAYED.format(replay.failure.count)))
        return report

    def _offer(self, report: Report, page: Page) -> None:
        for change in report.changes:
            if is_notebook(change.path):
                self._cells = {count: new for count, (_, new) in changed_cells(change).items()}
            else:
                self._files.append(change)
        self._offered.update((source.strip(), count) for count, source in self._cells.items())
        page.line()
        if self._cells:
            *others, last = self._cells
            self._shell.set_next_input(self._cells[last])
            page.say(f"The repaired In[{last}] is in the next cell.", "bold")
            for count in others:
                page.say(f"In[{count}] changes too: `%autofix --offer {count}` gives you that cell.", "bold")
        if self._files:
            page.say(f"`%autofix --write` writes the repair to {self._file_names()}.", "bold")
        page.say("Your variables are as the failure left them: run the cells again from where the model is built.")

    def _write(self, output: Output) -> None:
        if not self._files:
            raise InputError("the last report has no repair for an imported file.")
        apply_changes(self._files, Path.cwd())
        with output.page() as page:
            page.say(
                f"Wrote {self._file_names()}. Restart the kernel to import it again. `autofix undo` takes it back."
            )
        self._files = []

    def _file_names(self) -> str:
        return ", ".join(relative_name(change.path, Path.cwd()) for change in self._files)
