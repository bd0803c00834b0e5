"""`autofix propose`"""

from __future__ import annotations

from autofix.fronts.cli.flags import Picks, RunFlags, runs_a_script_or_reads_a_trace


@runs_a_script_or_reads_a_trace
def propose(flags: RunFlags, picks: Picks = None) -> int:
    """Run a script, find its fault and print a checked repair.

    Nothing is changed. All that follows the script or the module is passed on to it. When standard output is piped it
    holds only the patch, and the report goes to standard error.
    """
    from autofix.fronts.cli.proposing import run_proposal

    return run_proposal(flags, picks or [])
