"""What a watched job starts when it fails: reads the facts on standard input, saves them, and prints the culprit."""

from __future__ import annotations

import io
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from autofix.engine.replay import Replay
from autofix.fronts.report.crash import crash_name
from autofix.fronts.report.escape import printable
from autofix.fronts.report.page import Page
from autofix.fronts.report.snippet import show_places
from autofix.model.job import InputError, Options
from autofix.model.plan import Plan
from autofix.model.report import Finding
from autofix.run import trace_file
from autofix.run.trace_file import Recording, Take, plan_key

_IN_A_NOTEBOOK = "For a checked repair, run: %load_ext autofix, and then %autofix"


def main() -> None:
    request = _with_cells_named(sys.stdin.read())
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(encoding=request["encoding"], errors="backslashreplace")
    page, cwd, rank = Page(sys.stdout), Path(request["cwd"]).resolve(), request["rank"]
    recording = _recording(request)
    # Saved first: a launcher may end the job before the diagnosis is done.
    next_step = _IN_A_NOTEBOOK if request["cells"] else _saved(recording, Path(request["output"]), cwd, rank)
    try:
        finding = Replay(Path(request["output"]), cwd, Options(), recording).finding
    except Exception as error:
        page.say(f"autofix: the diagnosis failed on a bug of its own ({crash_name(error)}).")
        return
    if finding:
        page.line()
        _show(page, finding, recording, cwd, "autofix" if rank is None else f"autofix, rank {rank}")
        page.line(printable(next_step))


def _with_cells_named(text: str) -> dict[str, Any]:
    request = json.loads(text)
    for file, name in request["cells"].items():
        text = text.replace(json.dumps(file), json.dumps(str(Path(request["cwd"]).resolve() / name)))
    return dict(json.loads(text))


def _recording(request: dict[str, Any]) -> Recording:
    facts, rank = request["facts"], request["rank"] or 0
    named = json.dumps(facts)
    sources = {
        Path(file): text.encode("latin-1") for file, text in request["sources"].items() if json.dumps(file) in named
    }
    take = Take(plan_key(Plan().as_json()), [facts], "fault")
    return Recording(request["started"], rank, [rank], None, [take], sources)


def _saved(recording: Recording, output: Path, cwd: Path, rank: int | None) -> str:
    """Hours may have gone into it, so a name that is taken or a folder that is read-only does not lose it."""
    file = output if rank is None else trace_file.rank_file(output, rank)
    try:
        try:
            trace_file.check_replaceable(file)
            trace_file.save(recording, file, cwd)
        except InputError:
            file = Path(tempfile.mkdtemp(prefix="autofix-")) / file.name
            trace_file.save(recording, file, cwd)
    except (InputError, OSError) as error:
        return f"No trace is saved: {error}"
    name = shlex.quote(os.path.relpath(file, cwd) if file.is_relative_to(cwd) else str(file))
    return f"The trace is saved. Next, with the script and its arguments for a checked repair: autofix propose --trace {name}"


def _show(page: Page, finding: Finding, recording: Recording, cwd: Path, speaker: str) -> None:
    page.heading(f"{speaker}: {finding.kind}", "bold red", finding.message)
    page.say(finding.detail)
    page.line()
    show_places(page, finding, recording.sources, cwd)
    page.line()
