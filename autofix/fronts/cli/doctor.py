"""`autofix doctor`"""

from __future__ import annotations

import sys

from autofix.fronts.cli.flags import Python, SandboxLayer
from autofix.fronts.cli.parsing import working_folder
from autofix.model.job import Access, Job


def doctor(python: Python = None, sandbox: SandboxLayer = None) -> None:
    """Show the interpreter, torch and sandbox in use."""
    from importlib.metadata import version

    from autofix.files.state import state_folder
    from autofix.fronts.cli.settings import find_settings_file
    from autofix.fronts.report.page import Page
    from autofix.run.sandbox import LIMITS, Sandbox, find_python, weakness

    page, cwd = Page(sys.stdout), working_folder()

    def show(name: str, value: object) -> None:
        page.say(str(value), lead=f"{name:13}", lead_style="bold")

    show("autofix", version("torch-autofix"))
    show("settings", find_settings_file(cwd) or "no pyproject.toml")
    show("state", state_folder())
    job = Job((__file__,), cwd, find_python(python))
    show("interpreter", job.python)
    # The job is never started, so any script will do, and the weak layer needs no consent.
    with Sandbox(job, Access(layer=sandbox, weak_consent=True)) as box:
        show("sandbox", f"{box.layer}. {LIMITS[box.layer]}")
        if box.layer != "redirect" and (weak := weakness(box.layer, Access())):
            show("weakness", f"{weak} Runs need --allow-weak-sandbox.")
        interpreter = box.interpreter()
    show("python", interpreter.python_version)
    show("torch", interpreter.torch_version)
