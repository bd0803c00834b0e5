"""Which layer of the sandbox this machine allows, found by a trial write."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from autofix.records.job import Access, InputError, Layer
from autofix.sandbox.guest.cleanup import remove_tree
from autofix.sandbox.guest.run import Run, entry_point

LIMITS: Mapping[Layer, str] = {
    "overlay": "It guards against accidents, not against a hostile script: devices such as GPUs stay reachable.",
    "landlock": (
        "A write that cannot be redirected fails; native code and other programs can still reach the network, "
        "write in /dev/shm and change files' modes and times."
    ),
    "redirect": (
        "Only Python's own writes and connections are caught: native code and other programs can change real files "
        "and reach the network."
    ),
}
_TRIAL_SECONDS = 30


class ConsentNeeded(InputError):
    """Only the `redirect` layer is left, and the user has not accepted it."""


def best_layer() -> Layer:
    return next(layer for layer in LIMITS if _obstacle(layer) is None)


def choose_layer(access: Access) -> Layer:
    layer = access.layer or best_layer()
    if obstacle := _obstacle(layer):
        raise InputError(f"The sandbox layer `{layer}` is not available here: {obstacle}.")
    if layer == "redirect" and not access.weak_consent:
        raise ConsentNeeded(
            f"The script would run in the weakest sandbox. {LIMITS[layer]} To accept that, pass --allow-weak-sandbox."
        )
    return layer


def new_scratch() -> Path:
    return Path(tempfile.mkdtemp(prefix="autofix-")).resolve()


@functools.cache
def _obstacle(layer: Layer) -> str | None:
    if layer == "redirect":
        return None
    if not sys.platform.startswith("linux"):
        return "it needs Linux"
    project, scratch = new_scratch(), new_scratch()
    try:
        canary = project / "canary"
        canary.write_text("real")
        run = Run(str(scratch / "trial"), layer, [str(canary)], str(project))
        run.write()
        command = entry_point(sys.executable, "keeper:trial", run.folder, flags=("-I", "-S", "-B"))
        trial = subprocess.run(command, input="", capture_output=True, errors="replace", timeout=_TRIAL_SECONDS)
        if canary.read_text() != "real":
            return "a trial write reached the real file"
        if trial.stdout.strip() != ("written" if layer == "overlay" else "refused"):
            return f"the system refused it ({trial.stderr.strip().rpartition(os.linesep)[2] or 'no reason given'})"
        return None
    except subprocess.TimeoutExpired:
        return "setting it up hangs, perhaps on a network mount"
    finally:
        remove_tree(str(project))
        remove_tree(str(scratch))
