"""`autofix trace`"""

from __future__ import annotations

from autofix.cli.flags import RunFlags, runs_a_script


@runs_a_script
def trace(flags: RunFlags) -> int:
    """Record a failing job where it really runs, for `propose --trace` to diagnose elsewhere."""
    from autofix.cli.tracing import run_trace

    return run_trace(flags)
