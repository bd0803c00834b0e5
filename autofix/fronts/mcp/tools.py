"""The four tools. Their docstrings and parameters are what the agent reads."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context
from pydantic import Field

from autofix.files.apply import apply_changes
from autofix.files.diff import relative_name
from autofix.files.parse import read_patch
from autofix.files.saved import save_report
from autofix.fronts.explaining import explained
from autofix.fronts.gate import gated
from autofix.fronts.mcp.results import Result, diagnosis, fits, grading
from autofix.fronts.mcp.setup import Setup
from autofix.fronts.mcp.worker import Call, Worker
from autofix.fronts.picks import with_picks
from autofix.kinds import page_text, summary
from autofix.model.job import Device, InputError
from autofix.model.report import KINDS, Report
from autofix.run.sandbox import sandbox_notes

Command = Annotated[
    list[str],
    Field(
        min_length=1,
        description='The words that start the job: ["python", "train.py", "--epochs", "3"], ["bash", "run.sh"], '
        '["pytest", "tests/test_model.py"].',
    ),
]
Folder = Annotated[str, Field(description="The folder to run it in. Paths in the result start there.")]
Picks = Annotated[
    list[Annotated[str, Field(pattern=r"^[1-9][0-9]{0,5}(:[1-9][0-9]{0,5})?$")]] | None,
    Field(description='To answer a question or take an alternative: its `pick` in an earlier result, as ["1:2"].'),
]
Timeout = Annotated[float | None, Field(gt=0, le=1_000_000, description="Seconds that one run may take.")]
OnDevice = Annotated[
    Device | None, Field(description="`cpu` runs a job that is written for a GPU on the CPU, as `--device cpu` does.")
]
Steps = Annotated[
    int | None, Field(gt=0, description="Watch only this many updates. For a long job that raises no error, try 50.")
]

_Key = tuple[tuple[str, ...], Path, frozenset[str]]


class Tools:
    def __init__(self, setup: Setup, worker: Worker) -> None:
        self._setup, self._worker = setup, worker
        self._shown: dict[_Key, Report] = {}
        """The latest diagnosis that the agent was given, for each set of arguments."""

    async def diagnose(
        self,
        context: Context,
        command: Command,
        cwd: Folder = ".",
        pick: Picks = None,
        steps: Steps = None,
        timeout: Timeout = None,
        device: OnDevice = None,
    ) -> Result:
        """Run a PyTorch job in a sandbox, find the line behind its autograd error or silent gradient fault, and
        return a repair that further runs have checked, as a diff. Changes no file. Call it before you fix such a
        fault by hand: `retain_graph=True` and the like often silence the error while the model learns something else.
        """
        folder = self._setup.folder(cwd)
        key = tuple(command), folder, frozenset(pick or ())
        self._shown.pop(key, None)

        def work(call: Call) -> tuple[Report, Result]:
            task = self._setup.task(command, folder, timeout, device, steps)
            with call.session(task) as session:
                report, picks = with_picks(pick or (), session.propose)
            save_report(report, task.job.command, folder)
            notes = (*report.notes, *task.notes, *sandbox_notes(report.sandbox, task.options.access))
            report = gated(replace(report, notes=notes), unsafe=False, require=task.require)
            return report, diagnosis(report, picks, folder)

        self._shown[key], result = await self._worker.run(work, context.report_progress)
        return result

    async def verify(
        self,
        context: Context,
        command: Command,
        patch: Annotated[str, Field(description="A unified diff that is not applied yet, with paths from `cwd`.")],
        cwd: Folder = ".",
        timeout: Timeout = None,
        device: OnDevice = None,
    ) -> Result:
        """Grade your own fix of a gradient fault, by running the job with and without it and comparing what the
        model learns: `exact`, `sound`, `unchecked` or `refused`. The files must still have the fault. Changes no file.
        """
        folder = self._setup.folder(cwd)

        def work(call: Call) -> Result:
            task = self._setup.task(command, folder, timeout, device)
            changes = read_patch(patch.encode(errors="replace"), folder, Path.read_bytes)
            with call.session(task) as session:
                verdict = session.verify(changes)
            notes = (*verdict.notes, *task.notes, *sandbox_notes(verdict.sandbox, task.options.access))
            return grading(verdict, notes, folder)

        return await self._worker.run(work, context.report_progress)

    async def apply(self, context: Context, command: Command, cwd: Folder = ".", pick: Picks = None) -> Result:
        """Write the diff that `diagnose` last returned for these same arguments, if its outcome was `proposed`.
        Every file is written or none, and `autofix undo` takes it back.
        """
        folder = self._setup.folder(cwd)
        key = tuple(command), folder, frozenset(pick or ())
        report = self._shown.get(key)
        if report is None:
            raise InputError("Nothing was written. First call `diagnose` with the same `command`, `cwd` and `pick`.")
        if report.outcome == "undecided":
            raise InputError("Nothing was written: the question is open. Call `diagnose` with an answer's `pick`.")
        if report.outcome != "proposed":
            raise InputError(f"Nothing was written: the diagnosis was `{report.outcome}`, with no repair to write.")

        def work(_: Call) -> None:
            for path, source in report.sources.items():
                if os.path.isfile(path) and path.read_bytes() != source:
                    raise InputError(f"{path} has changed since `diagnose`. Nothing was written; call that again.")
            apply_changes(report.changes, folder)

        await self._worker.run(work, context.report_progress)
        self._shown.pop(key, None)
        files = [relative_name(change.path, folder) for change in report.changes]
        return {"outcome": "applied", "files": files, "next": f"To take it back, run `autofix undo` in {folder}."}

    async def explain(
        self,
        text: Annotated[
            str, Field(description="A kind of fault, an error or traceback, or a log file. Empty lists the kinds.")
        ] = "",
        cwd: Folder = ".",
    ) -> Result:
        """Say which kinds of gradient fault fit a PyTorch error, or give one kind's page: an example, its repair, and
        the tempting edit that is wrong. Runs nothing.
        """
        if not text.strip():
            return {"kinds": {kind: summary(kind) for kind in KINDS}}
        answer = await asyncio.to_thread(explained, text, self._setup.folder(cwd))
        return {"kind": answer, "page": page_text(answer)} if isinstance(answer, str) else fits(answer)
