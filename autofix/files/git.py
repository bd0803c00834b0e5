"""Asks git, for `verify --against`."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from autofix.model.job import InputError


def git(folder: Path, *words: str, failure: str = "git failed") -> bytes:
    # Without the variable, looking into a submodule refreshes its index.
    variables = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
    try:
        done = subprocess.run(["git", *words], cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise InputError(f"--against needs git, which could not be run: {error.strerror}.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise InputError(f"{failure}: {said}" if said else f"{failure}.")
    return done.stdout


def line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
