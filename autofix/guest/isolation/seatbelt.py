"""The guard on macOS: the system's own sandbox refuses writes outside the run's folders, the network and signals."""

from __future__ import annotations

import ctypes
import os
import socket
import sys

from .run import SETUP_FAILED, Run

# The last rule that matches decides.
_ALWAYS = r"""(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write-data (subpath "/dev"))
; Metal compiles MPS's kernels into folders of its own.
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/[CT]/([^/]+/)?com\.apple\.[Mm]etal"))
"""
# A rule cannot tell the run's own ports from those of the machine's servers, so loopback is closed too.
_OFFLINE = """(deny network-outbound)
(allow network-outbound (remote unix-socket (subpath (param "FOLDER_0"))))
"""


def profile(run: Run) -> tuple[str, dict[str, str]]:
    """Its text and its parameters. Paths are parameters, so that no character in one can be read as a rule."""
    folders = {f"FOLDER_{number}": folder for number, folder in enumerate((run.folder, *run.writable))}
    writes = "".join(f'(allow file-write* (subpath (param "{name}")))\n' for name in folders)
    return _ALWAYS + writes + ("" if run.has_network else _OFFLINE), folders


def enter(run: Run) -> None:
    text, parameters = profile(run)
    words = [os.fsencode(word) for pair in parameters.items() for word in pair]
    error = ctypes.c_char_p()
    # What sandbox-exec does. That program itself would drop the DYLD_ variables, as every system program does.
    confine = getattr(ctypes.CDLL(None), "sandbox_init_with_parameters", None)
    if confine is None:
        raise OSError("the system has no sandbox profiles")
    if confine(text.encode(), ctypes.c_uint64(0), (ctypes.c_char_p * (len(words) + 1))(*words), ctypes.byref(error)):
        raise OSError(" ".join((error.value or b"the profile was refused").decode(errors="replace").split()))


def start(folder: str, *command: str) -> None:
    """Become the command, confined. Its keeper stays outside."""
    try:
        enter(Run.read(folder))
    except OSError as error:
        sys.exit(f"{SETUP_FAILED}: {error}.")
    os.execv(command[0], command)


def trial(folder: str) -> None:
    """A write in the run's folder must pass. One to the file that the command names must not, nor a connection."""
    run = Run.read(folder)
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        enter(run)
        open(os.path.join(run.part("tmp"), "trial"), "w").close()
        try:
            with open(run.command[0], "w") as file:
                file.write("overwritten")
        except PermissionError:
            if not client.connect_ex(server.getsockname()):
                sys.exit("a trial connection went through")
            print("refused")
