"""Draws faults from the patterns, and keeps those that runs show to be real."""

from __future__ import annotations

import hashlib
import itertools
import random
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from benchmarks.planted.disguise import disguise, seed_of, with_retained_graphs
from benchmarks.planted.faults import Fault
from benchmarks.planted.patterns import PATTERNS
from benchmarks.planted.programs import Files, healthy_programs
from benchmarks.planted.runner import Result, Runner, close
from benchmarks.planted.syntax import BLAME, Program

T = TypeVar("T")

OVERWRITTEN = "modified by an inplace operation"
FREED = "backward through the graph a second time"
STALE = f"{FREED}|{OVERWRITTEN}"
ERRORS = {
    "inplace-flag": OVERWRITTEN,
    "inplace-operator": OVERWRITTEN,
    "inplace-method": f"{OVERWRITTEN}|out=... arguments don't support automatic differentiation",
    "inplace-index": OVERWRITTEN,
    "inplace-view": "is a view and",
    "inplace-buffer": OVERWRITTEN,
    "inplace-leaf": "leaf Variable that requires grad",
    "early-step": OVERWRITTEN,
    "shared-graph": FREED,
    "missing-detach": STALE,
    "accumulator": STALE,
    "carried-state": STALE,
    "frozen-input": FREED,
    "old-value": STALE,
    "hoisted": STALE,
    "derived-in-init": STALE,
    "non-leaf": "can't optimize a non-leaf",
    "cut-graph": "does not require grad",
    "needs-detach": r"Can't call numpy\(\)",
    "non-scalar": "only for scalar outputs",
}
"""How a fault of each kind crashes. The kinds that are not here never do."""

DESPAIRING = ("accumulator", "carried-state", "old-value", "hoisted", "derived-in-init", "missing-detach")
"""The kinds whose error message tells the user to add `retain_graph=True`, in vain."""


@dataclass(frozen=True)
class Candidate:
    id: str
    program: str
    pattern: str
    fault: Fault


@dataclass(frozen=True)
class Plant:
    id: str
    kind: str
    healthy: Files
    broken: Files
    seed: int
    """The healthy program's seed, which the broken one may have lost."""
    culprits: frozenset[tuple[str, int]]
    """The files and lines that a report may blame."""
    symptom: str
    right_outputs: Mapping[str, str]
    """What the healthy program and each alternative print, by title."""


class Planter:
    def __init__(self, runner: Runner, seed: int) -> None:
        self._runner, self._seed = runner, seed
        self._programs = healthy_programs()
        self._healthy_runs: dict[str, Result] = {}
        self.candidates = {each.id: each for name, files in self._programs.items() for each in _offers(name, files)}

    def sample(self, kinds: Collection[str]) -> Iterator[Plant]:
        """Every real fault of these kinds, in an order that takes turns among kinds, and within one among patterns."""
        return _in_turn(self._of_kind(kind) for kind in kinds)

    def plant(self, candidate: Candidate) -> Plant | None:
        """The candidate in disguise, if it really fails and still means what the healthy program does."""
        fault, files = candidate.fault, self._programs[candidate.program]
        if candidate.program not in self._healthy_runs:
            self._healthy_runs[candidate.program] = self._runner.run(files)
        healthy, seed = self._healthy_runs[candidate.program], seed_of(files)
        marked = disguise(fault.broken, random.Random(f"{self._seed} {candidate.id}"))
        broken = {name: text.replace(BLAME, "") for name, text in marked.items()}
        result = self._runner.run(broken, seed=seed)
        symptom = _symptom(fault, result, healthy)
        if not symptom or not self._keeps_meaning(fault, result, healthy):
            return None
        runs = {each.title: self._runner.run(each.files, lenient=each.lenient) for each in fault.alternatives}
        outputs = {title: run.output for title, run in {"healthy": healthy, **runs}.items() if not run.error}
        lines = ((name, *numbered) for name, text in marked.items() for numbered in enumerate(text.split("\n"), 1))
        culprits = frozenset((name, number) for name, number, line in lines if BLAME in line)
        return Plant(candidate.id, fault.kind, files, broken, seed, culprits, symptom, outputs)

    def _of_kind(self, kind: str) -> Iterator[Plant]:
        offered = [each for each in self.candidates.values() if each.fault.kind == kind]
        random.Random(f"{self._seed} {kind}").shuffle(offered)
        by_pattern = defaultdict(list)
        for candidate in offered:
            by_pattern[candidate.pattern].append(candidate)
        return _in_turn(filter(None, map(self.plant, group)) for group in by_pattern.values())

    def _keeps_meaning(self, fault: Fault, result: Result, healthy: Result) -> bool:
        if fault.witness:
            return self._runner.run(fault.witness, lenient=True).prints(healthy.output)
        # An unreduced loss has no one value to compare, and some faults crash before the first backward call.
        if fault.kind == "non-scalar" or result.first_loss is None or healthy.first_loss is None:
            return True
        return close(result.first_loss, healthy.first_loss)


def _offers(name: str, files: Files) -> Iterator[Candidate]:
    program = Program(files)
    for pattern in PATTERNS:
        for fault in pattern(program):
            for variant in (fault, *_in_despair(fault)):
                digest = hashlib.sha256(repr(variant.broken).replace(BLAME, "").encode()).hexdigest()[:6]
                yield Candidate(f"{variant.kind}.{name}.{pattern.__name__}.{digest}", name, pattern.__name__, variant)


def _in_despair(fault: Fault) -> Iterator[Fault]:
    if fault.kind in DESPAIRING:
        broken = with_retained_graphs(fault.broken)
        if fault.kind == "missing-detach":
            # If the retained loss now trains the other network, nothing says that this is not meant.
            yield replace(fault, broken=broken, witness=broken)
        else:
            yield replace(fault, broken=broken, may_run=True)


def _symptom(fault: Fault, result: Result, healthy: Result) -> str:
    """How the program fails; empty if it does not, or not as a fault of its kind does."""
    if result.error:
        return result.error if fault.kind in ERRORS and re.search(ERRORS[fault.kind], result.error) else ""
    if fault.kind == "kept-graph":
        return f"keeps {result.live_graphs} graphs alive" if result.piles_up and result.prints(healthy.output) else ""
    return "prints other figures" if fault.may_run and not result.prints(healthy.output) else ""


def _in_turn(groups: Iterable[Iterator[T]]) -> Iterator[T]:
    """One from each group, round and round, taking nothing before it is asked for."""
    remaining = list(groups)
    while remaining:
        for group in list(remaining):
            taken = list(itertools.islice(group, 1))
            if not taken:
                remaining.remove(group)
            yield from taken
