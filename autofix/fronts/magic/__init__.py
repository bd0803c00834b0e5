"""`%autofix`, for a live IPython kernel."""

from __future__ import annotations

from typing import Any

from autofix.fronts.magic.command import Command


def load(shell: Any) -> None:
    command = Command(shell)
    shell.events.register("post_run_cell", command.history.record)
    shell.register_magic_function(command.autofix, "line", "autofix")


def unload(shell: Any) -> None:
    if magic := shell.magics_manager.magics["line"].pop("autofix", None):
        shell.events.unregister("post_run_cell", magic.__self__.history.record)
