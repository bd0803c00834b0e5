"""Which layer of the sandbox this machine allows, found by a trial write."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from collections.abc import Mapping

from autofix.guest.isolation.cleanup import remove_tree
from autofix.guest.isolation.run import Run, entry_point
from autofix.model.job import Access, InputError, Layer
from autofix.run.sandbox._scratch import check_room, new_scratch, scratch_errors

_ACCIDENTS = "It guards against accidents, not against a hostile script: devices such as GPUs stay reachable."
LIMITS: Mapping[Layer, str] = {
    "overlay": _ACCIDENTS,
    "landlock": f"A write that cannot be redirected fails. {_ACCIDENTS}",
    "seatbelt": f"A write that cannot be redirected fails, and so does every TCP or UDP connection. {_ACCIDENTS}",
    "redirect": (
        "Only Python's own writes and connections are caught: native code and other programs can change real files "
        "and reach the network."
    ),
}
_TRIAL_SECONDS = 30


class ConsentNeeded(InputError):
    """The sandbox would let side effects out, and the user has not accepted that."""

    def __init__(self, weakness: str) -> None:
        self.warning = f"The script would run in a weak sandbox. {weakness}"
        super().__init__(f"{self.warning} To accept that, pass --allow-weak-sandbox.")


def best_layer() -> Layer:
    return next(layer for layer in LIMITS if _obstacle(layer) is None)


def choose_layer(access: Access) -> Layer:
    layer = access.layer or best_layer()
    if obstacle := _obstacle(layer):
        raise InputError(f"The sandbox layer `{layer}` is not available here: {obstacle}.")
    if not access.weak_consent and (weak := weakness(layer, access)):
        raise ConsentNeeded(weak)
    return layer


def weakness(layer: Layer, access: Access) -> str | None:
    """The side effects that this layer lets out on this machine, beyond those that `access` asks for."""
    if layer == "redirect":
        return LIMITS[layer]
    if layer == "seatbelt" and access.among_ranks and not access.network:
        return "Ranks have to meet, so native code and other programs can reach the network."
    if not _needs_supervisor(layer, access) or not (obstacle := _supervisor_obstacle()):
        return None
    effects = "other programs that the script starts can reach the network"
    if layer == "landlock":
        effects = (
            "a run can reach servers on this machine, and its native code and other programs can reach the network, "
            "write in /dev/shm and change real files' modes and times; before Linux 6.12 it can signal other processes"
        )
    return f"System calls cannot be supervised here: {obstacle}. So {effects}."


def is_supervised(layer: Layer, access: Access) -> bool:
    return _needs_supervisor(layer, access) and _supervisor_obstacle() is None


def _needs_supervisor(layer: Layer, access: Access) -> bool:
    return layer == "landlock" or (layer == "overlay" and access.among_ranks and not access.network)


@functools.cache
def _obstacle(layer: Layer) -> str | None:
    if layer == "redirect":
        return None
    if layer == "seatbelt":
        return _try("seatbelt:trial", layer) if sys.platform == "darwin" else "it needs macOS"
    if not sys.platform.startswith("linux"):
        return "it needs Linux"
    return _try("keeper:trial", layer)


@functools.cache
def _supervisor_obstacle() -> str | None:
    return _try("keeper:supervised_trial", "landlock")


def _try(target: str, layer: Layer) -> str | None:
    top = new_scratch()
    try:
        project = top / "project"
        canary = project / "canary"
        run = Run(str(top / "runs" / "trial"), layer, [str(canary)], str(project))
        with scratch_errors():
            project.mkdir()
            canary.write_text("real")
            run.write()
        command = entry_point(sys.executable, target, run.folder, flags=("-I", "-S", "-B"))
        trial = subprocess.run(command, input="", capture_output=True, errors="replace", timeout=_TRIAL_SECONDS)
        if canary.read_text() != "real":
            return "a trial write reached the real file"
        if trial.stdout.strip() != ("written" if layer == "overlay" else "refused"):
            check_room()  # A full disk is no reason to take a weaker layer.
            return f"the system refused it ({trial.stderr.strip().rpartition(os.linesep)[2] or 'no reason given'})"
        return None
    except subprocess.TimeoutExpired:
        return "setting it up hangs, perhaps on a network mount"
    finally:
        remove_tree(str(top))
