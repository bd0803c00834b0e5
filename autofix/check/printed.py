"""Compares what two runs print. A lost write can change a metric and no gradient."""

from __future__ import annotations

import math
import re

from autofix.records.run import Run

_NUMBER = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?")
_GRAPH_DETAIL = re.compile(r"grad_fn=<[^>]*>|0x[0-9a-f]+")
_VARIES = re.compile(
    r"\d\s*(?:[mun]?s|secs?|seconds|min|[kmg]i?b|bytes)\b|/s|\d:\d\d|time|elapsed|took|eta\b|mem|fps|pid", re.I
)


def _figures(run: Run) -> list[list[float]]:
    lines = _GRAPH_DETAIL.sub("", run.stdout).splitlines()
    return [[] if _VARIES.search(line) else [float(each) for each in _NUMBER.findall(line)] for line in lines]


def differing_lines(reference: Run, candidate: Run) -> set[int]:
    ours, theirs = _figures(reference), _figures(candidate)
    if reference.ending != "finished" or candidate.ending != "finished" or len(ours) != len(theirs):
        return set()
    if sorted(ours) == sorted(theirs):  # a moved statement prints the same in another order
        return set()
    return {
        line
        for line, (a, b) in enumerate(zip(ours, theirs, strict=True))
        if len(a) == len(b)
        and not all(math.isclose(x, y, rel_tol=1e-3, abs_tol=1e-5) for x, y in zip(a, b, strict=True))
    }
