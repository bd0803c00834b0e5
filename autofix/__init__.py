"""Finds the cause of a PyTorch autograd error, repairs the source and checks the repair."""

import os


def watch(output: "str | os.PathLike[str] | None" = None) -> None:
    """Name the culprit if this process meets a gradient fault, and save a trace of it. See docs/real-jobs.md."""
    from autofix.guest import live

    live.start(live.Settings.of_this_process(output or live.DEFAULT_OUTPUT))


def load_ipython_extension(shell: object) -> None:
    """`%load_ext autofix` adds the `%autofix` magic."""
    from autofix.fronts.magic import load

    load(shell)


def unload_ipython_extension(shell: object) -> None:
    from autofix.fronts.magic import unload

    unload(shell)
