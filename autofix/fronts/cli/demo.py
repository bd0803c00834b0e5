"""`autofix demo`"""

from __future__ import annotations

import sys
from pathlib import Path

import typer

from autofix.fronts.cli.exits import EXIT_CODES
from autofix.fronts.cli.flags import Python, RunFlags, WeakConsent

_SCRIPT = "blend.py"


def demo(context: typer.Context, python: Python = None, allow_weak_sandbox: WeakConsent = False) -> None:
    """Repair a copy of a bundled broken script."""
    from importlib.resources import files
    from tempfile import TemporaryDirectory

    from autofix.files.files import replace_contents
    from autofix.fronts.cli.running import open_run
    from autofix.fronts.report.page import Page
    from autofix.fronts.report.text import show_report

    page = Page(sys.stdout)
    flags = RunFlags(context, [_SCRIPT], python, allow_weak_sandbox=allow_weak_sandbox)
    with TemporaryDirectory(prefix="autofix-demo-") as name:
        folder = Path(name).resolve()
        (folder / _SCRIPT).write_bytes((files("autofix") / "demo" / _SCRIPT).read_bytes())
        with open_run(flags, folder) as run:
            page.say(f'{_SCRIPT} fails with "Trying to backward through the graph a second time".')
            page.line(("$ ", "dim"), (f"autofix apply --yes {_SCRIPT}\n", "bold"))
            report = run.propose()
        show_report(page, report, folder)
        if report.outcome != "proposed":
            raise typer.Exit(EXIT_CODES[report.outcome])
        for change in report.changes:
            replace_contents(change.path, change.after)
    page.line()
    page.say(f"Repaired a temporary copy of {_SCRIPT}. Try it on your own script: `autofix propose train.py`", "bold")
