"""Finds a rank's own error in what a launcher has printed."""

from __future__ import annotations

import re

_TRACEBACK = "Traceback (most recent call last):"
_CHILD_FAILED = re.compile(r"^[\w.]+\.ChildFailedError:", re.MULTILINE)
_ROOT_CAUSE = re.compile(r"^Root Cause.*?^ +rank +: (\d+).*?^ +exitcode +: (-?\d+)", re.MULTILINE | re.DOTALL)
_LAUNCHERS_LOG = re.compile(r"^[IWE]\d{4} .* \S*torch[/\\]distributed[/\\]\S+\] .*\n", re.MULTILINE)


def ranks_error(stderr: str) -> str:
    """Torchrun ends with a long error of its own, which says only that a rank failed. Other text is given back."""
    failed = _CHILD_FAILED.search(stderr)
    cause = failed and _ROOT_CAUSE.search(stderr, failed.end())
    # Only the launcher can tell of a rank that a signal has killed.
    if not (failed and cause) or int(cause[2]) < 0:
        return stderr
    ranks = _LAUNCHERS_LOG.sub("", stderr[: failed.start()].rpartition(_TRACEBACK)[0])
    # The other ranks may fail in turn, for want of their peer.
    own = [line for line in ranks.splitlines() if line.startswith(f"[rank{cause[1]}]: ")]
    return "\n".join(own) if any(_TRACEBACK in line for line in own) else ranks.strip() or stderr
