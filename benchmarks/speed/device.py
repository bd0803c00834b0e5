"""How much device memory `propose` needs, on the device of tests/devices."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.speed.workloads import AUTOFIX, FAULTS, FOLDER, command, python

_WORKLOADS = (
    ("tiny-ops", "--batch", "1024"),
    ("conv-net", "--batch", "64"),
    ("transformer", "--batch", "64"),
    ("deep",),
    ("wide",),
)
_SHARES = (1.01, 1.05, 1.1, 1.2, 1.5, 2.0)
_ASK = "import json; from tests.devices.support import environment; print(json.dumps(environment(as_default=True)))"


def rows() -> Iterator[str]:
    yield "| Workload | Plain peak | " + " | ".join(f"`propose`, {fault}" for fault in FAULTS) + " |\n|---|---|---|---|"
    with _on_device():
        for model, *flags in _WORKLOADS:
            peak = int(python(command(model, "none", 2, "--device-peak", *flags), status=0)[1])
            shares = [_least_share(command(model, fault, 2, *flags), peak) for fault in FAULTS]
            yield f"| {' '.join([model, *flags])} | {peak / 1e6:.1f} MB | {' | '.join(shares)} |"


@contextmanager
def _on_device() -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(json.loads(subprocess.check_output([sys.executable, "-c", _ASK], cwd=FOLDER.parents[1])))
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _least_share(words: tuple[str, ...], peak: int) -> str:
    """Of the plain peak, as a limit under which the findings, with their evidence, are those without a limit."""
    wanted = _findings(words)
    fitting = (share for share in _SHARES if _findings((*words, "--device-limit", str(int(share * peak)))) == wanted)
    return next(map(str, fitting), f"over {_SHARES[-1]}")


def _findings(words: tuple[str, ...]) -> object:
    printed = python((*AUTOFIX, "propose", "--format", "json", "--budget", "600", *words), status=tuple(range(8)))[1]
    return json.loads(printed)["findings"]
