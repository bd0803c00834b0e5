"""Compares what two runs print and write. A lost write can change a metric or a checkpoint, and no gradient."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable

from autofix.model.run import Run

_NUMBER = r"[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?"
_VARIES = re.compile(
    r"grad_fn=<[^>]*>|0x[0-9a-f]+|\d+(?:[-:/]\d\d){1,5}(?:[.,]\d+)?"
    rf"|{_NUMBER}\s*(?:(?:[mun]?s|secs?|seconds|min|minutes|[kmg]i?b|bytes|fps)\b|\w*/s)"
    rf"|(?:time|timestamp|elapsed|took|\beta|\bmem|memory|fps|sps|\bpid)(?![a-z])\D{{0,12}}{_NUMBER}",
    re.I,
)
"""Clocks, speeds, sizes and addresses."""


def difference(reference: Run, run: Run, repeated: Run, again: Callable[[], Run], contents: bool) -> str | None:
    """What differs between `repeated` and its repetition is noise. Without `contents`, only which files there are."""
    if (missing := missing_file(reference, run)) and not missing_file(repeated, again()):
        return missing
    if (extra := missing_file(run, reference, "also")) and not missing_file(again(), repeated):
        return extra
    if not contents:
        return None
    lines = _differing_lines(reference.stdout, run.stdout)
    if lines := lines and lines - _differing_lines(repeated.stdout, again().stdout):
        shown = (side.stdout.splitlines()[min(lines)].strip()[:60] for side in (run, reference))
        return "it would print `{}` in place of `{}`".format(*shown)
    for path, content in reference.outputs.items():
        if path in run.outputs and _differs(content, run.outputs[path]):
            steady = path in again().outputs and not _differs(repeated.outputs[path], again().outputs[path])
            if steady:
                return f"it would write other contents to `{os.path.basename(path)}`"
    return None


def missing_file(reference: Run, run: Run, how: str = "not") -> str | None:
    """Names are compared without their digits, which are often a time or a loss."""
    written = {re.sub(r"\d+", "#", path) for path in run.outputs}
    paths = [path for path in reference.outputs if re.sub(r"\d+", "#", path) not in written]
    return f"it would {how} write `{os.path.basename(paths[0])}`" if paths else None


def _differs(ours: str | int, theirs: str | int) -> bool:
    return bool(_differing_lines(ours, theirs)) if isinstance(ours, str) and isinstance(theirs, str) else ours != theirs


def _figures(text: str) -> list[list[float]]:
    return [[float(number) for number in re.findall(_NUMBER, _VARIES.sub("", line))] for line in text.splitlines()]


def _differing_lines(reference: str, other: str) -> set[int]:
    ours, theirs = _figures(reference), _figures(other)
    if len(ours) != len(theirs) or sorted(ours) == sorted(theirs):  # a moved statement prints in another order
        return set()
    return {
        line
        for line, (a, b) in enumerate(zip(ours, theirs, strict=True))
        if len(a) == len(b)
        and not all(math.isclose(x, y, rel_tol=1e-3, abs_tol=1e-5) for x, y in zip(a, b, strict=True))
    }
