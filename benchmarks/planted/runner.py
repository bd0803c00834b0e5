"""Runs programs with plain torch, and compares what they print."""

from __future__ import annotations

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planted.programs import ENTRY, Files, write_program

NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?")
PILE = 20
"""This many graphs alive at once are a pile; no healthy program comes near."""


@dataclass(frozen=True)
class Result:
    output: str
    error: str
    """The exception that ended the program, if any."""
    first_loss: float | None = None
    live_graphs: int = 0

    @property
    def piles_up(self) -> bool:
        return self.live_graphs >= PILE

    def prints(self, output: str) -> bool:
        """It ran to the end, with the same words and the same numbers up to rounding."""
        if self.error or NUMBER.sub("#", self.output).split() != NUMBER.sub("#", output).split():
            return False
        pairs = zip(NUMBER.findall(self.output), NUMBER.findall(output), strict=True)
        return all(close(float(ours), float(theirs)) for ours, theirs in pairs)


def close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=5e-6)


class Runner:
    """One import of torch, for any number of runs."""

    def __init__(self) -> None:
        self._server = subprocess.Popen(
            [sys.executable, "-B", str(Path(__file__).with_name("fork_server.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.communicate()

    def run(self, files: Files, *, seed: int = 0, lenient: bool = False) -> Result:
        """The seed serves a program that sets none. A lenient run copies each saved tensor and frees no graph."""
        assert self._server.stdin and self._server.stdout
        with tempfile.TemporaryDirectory(prefix="planted-") as folder:
            write_program(files, Path(folder))
            request = {"folder": folder, "entry": ENTRY, "seed": seed, "lenient": lenient}
            print(json.dumps(request), file=self._server.stdin, flush=True)
            answer = self._server.stdout.readline()
        if not answer:
            raise RuntimeError(f"{sys.executable} could not run the programs: is torch installed?")
        return Result(**json.loads(answer))
