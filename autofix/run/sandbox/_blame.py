"""Telling an error that the sandbox or the machine caused from the script's own."""

from __future__ import annotations

import re

from autofix.guest.isolation.run import SETUP_FAILED
from autofix.model.job import Access, Layer
from autofix.model.run import OUT_OF_MEMORY
from autofix.run.sandbox._process import Exit

_KILLED = -9
_TRACEBACK = "Traceback (most recent call last):"
_CHAINED = re.compile(r"(?:another exception occurred|cause of the following exception):\s*$|Original\s*$")
_CHILD_FAILED = re.compile(r"CalledProcessError|ChildFailedError|ProcessExitedException|exit(?:ed with)? ?code")
_INPUT = re.compile(r"EOF when reading a line|BdbQuit|in (?:unix_|fallback_)getpass|reading from stdin while output")
_NETWORK = re.compile(
    r"Network is unreachable|Temporary failure in name resolution|Name or service not known|Could not resolve host"
    r"|unable to resolve host|nodename nor servname|OfflineModeIsEnabled|LocalEntryNotFoundError|[Oo]ffline mode"
    r"|couldn't connect to 'http|Couldn't reach '|outgoing traffic has been disabled"
)
_LOCAL_SERVER = re.compile(r"Connection refused")
_NOT_PERMITTED = re.compile(r"Operation not permitted")
_DISPLAY = re.compile(
    r"no display name|(?:[Cc]annot|[Cc]an't|[Cc]ould not|couldn't|[Uu]nable to) (?:open|connect to) (?:X )?display"
    r"|cannot connect to X server|DISPLAY environment variable|NoSuchDisplayException|'headless' is currently running"
    r"|no Qt platform plugin could be initialized"
)
_NOT_COPIED = (
    r"Read-only file system|Value too large for defined data type|Invalid cross-device link|Device or resource busy"
)
_REFUSED_WRITE = {
    "overlay": re.compile(_NOT_COPIED),
    "landlock": re.compile(
        r"Permission denied|Invalid cross-device link|unable to open database file|readonly database|cannot be opened"
    ),
}


def blame(exit: Exit, layer: Layer, access: Access) -> str | None:
    """One sentence, if the run's error looks like the doing of its surroundings."""
    if exit.status == 0:
        return None
    if exit.stderr.startswith(SETUP_FAILED):
        return exit.stderr.strip()
    error = _last_error(exit.stderr)
    # Quoted source lines could hold any of the words that we look for.
    messages = "\n".join(line for line in error.splitlines() if not line.startswith("    "))
    if OUT_OF_MEMORY.search(messages):
        return "The run ran out of memory. End other jobs that hold some, or give the script a smaller batch."
    if exit.status == _KILLED and not exit.stopped:
        return "The run was killed, which the system does when it is out of memory."
    if _INPUT.search(messages) or exit.stdout.rstrip().endswith("(Pdb)"):
        return "The script waits for input, and a run has no terminal: pipe the answer in, or remove the prompt."
    if not access.network and _NETWORK.search(messages):
        return "The script needs the network, which the sandbox blocks: allow it with --allow-network."
    if not access.network and layer != "redirect" and _LOCAL_SERVER.search(messages):
        return "The script may need a server on this machine, which the sandbox hides: allow it with --allow-network."
    if _DISPLAY.search(messages):
        return "The script opens a window, and a run has no display: switch the window off for this run."
    if "No space left on device" in messages:
        return (
            "The sandbox keeps a run's writes in the temporary folder, which may be full: set TMPDIR to a larger one."
        )
    if layer == "landlock" and (refusal := _NOT_PERMITTED.search(messages)):
        return (
            f"The sandbox seems to have refused a call ({refusal[0]}). A run may not signal a process outside it, "
            "and may change a real file's mode, owner or times only in a folder that --writable DIR names."
        )
    if layer in _REFUSED_WRITE and (refusal := _REFUSED_WRITE[layer].search(messages)):
        return (
            f"The sandbox seems to have refused a write that it could not redirect ({refusal[0]}): "
            "let the script really write in that folder with --writable DIR."
        )
    if exit.starved:
        return (
            "If the script reads standard input, it may be waiting: that is open and silent. `< /dev/null` closes it."
        )
    return None


def _last_error(stderr: str) -> str:
    """The last chain of tracebacks. What came before it the script survived, unless a child process printed it."""
    start = stderr.rfind(_TRACEBACK)
    while start > 0 and _CHAINED.search(stderr, max(0, start - 100), start):
        start = stderr.rfind(_TRACEBACK, 0, start)
    return stderr if start < 0 or _CHILD_FAILED.search(stderr, start) else stderr[start:]
