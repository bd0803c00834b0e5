"""Repairs one fault after another, until the script is through or a fault has no repair."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from autofix.check import compare
from autofix.diagnose import NoEvidence
from autofix.engine.attempt import Attempt, Case
from autofix.engine.program import Program
from autofix.engine.runner import Runner
from autofix.records.diagnosis import Candidate
from autofix.records.job import InputError, Options
from autofix.records.report import Refusal, Span
from autofix.records.run import Run

MOST_FAULTS = 24
_MOST_CANDIDATES = 16
_MOST_DEAD_ENDS = 3
_MOST_RUNS = 400
_GRADES = ("exact", "sound", "unchecked")


@dataclass
class Link:
    """One fault, with the repairs that passed: the default first."""

    case: Case
    passed: list[Attempt] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    picked: int = 0

    @property
    def identity(self) -> tuple[str, Span]:
        program, finding = self.case.program, self.case.diagnosis.finding
        return finding.kind, program.span_in(program.original, finding.culprit)

    def is_like(self, other: Link) -> bool:
        """Whether it is the same fault again: at the same place, or at a copy of it."""
        ours, theirs = self.case.diagnosis, other.case.diagnosis
        if theirs.standard.rule == "recomputed" and ours.finding.message == theirs.finding.message:
            return True
        return self.identity == other.identity or (
            self.identity[1] == other.identity[1] and theirs.standard.rule != "open"
        )


def is_complete(chain: list[Link]) -> bool:
    return all(link.passed and link.passed[link.picked].judgement.grade != "unchecked" for link in chain)


class Rounds:
    def __init__(self, runner: Runner, options: Options, progress: Callable[[str], None]) -> None:
        self._runner, self._options, self._progress = runner, options, progress
        self._links: dict[Program, Link] = {}

    def mend(self, program: Program, run: Run, picks: Mapping[int, int], earlier: tuple[Link, ...] = ()) -> list[Link]:
        """`picks` count findings, and the links of one culprit make one finding."""
        if run.fault is None:
            return []
        if program not in self._links:
            self._progress("Looking for the cause")
            link = self._links[program] = Link(Case(program, run, run.fault, self._runner, self._options))
            if len(earlier) < MOST_FAULTS:
                self._search(link, earlier)
        known = self._links[program]
        identities = [each.identity for each in earlier]
        picked = 0 if known.identity in identities[-1:] else picks.get(len(set(identities)), 0)
        if picked and picked >= len(known.passed):
            raise InputError(f"finding {len(set(identities)) + 1} has no repair {picked + 1}")
        link = Link(known.case, known.passed, known.refused, picked)
        return [link, *(self._after(link.passed[picked], (*earlier, link), picks) if link.passed else [])]

    def _after(self, attempt: Attempt, links: tuple[Link, ...], picks: Mapping[int, int]) -> list[Link]:
        return self.mend(attempt.program, attempt.run, picks, links)

    def _search(self, link: Link, earlier: tuple[Link, ...]) -> None:
        """Find the first candidate of each meaning that passes and leaves the rest of the script repairable."""
        by_meaning: dict[str, Attempt] = {}
        fallbacks: list[tuple[bool, Attempt]] = []
        for candidate in self._candidates(link, lambda each: each.meaning not in by_meaning):
            self._progress(f"Checking: {candidate.title}")
            attempt = link.case.attempt(candidate)
            if attempt.judgement.grade == "refused":
                link.refused.append(Refusal(candidate.title, attempt.judgement.reason))
                continue
            rest = self._after(attempt, (*earlier, link), {})
            is_partial = bool(rest) and rest[0].is_like(link)
            # Moving statements can cause the fault that follows. An edit that keeps every number cannot.
            is_dead_end = not is_complete(rest) and link.case.diagnosis.standard.rule == "reordered"
            if not is_partial and not is_dead_end:
                by_meaning[candidate.meaning] = attempt
                continue
            fallbacks.append((is_complete(rest), attempt))
            if len(fallbacks) >= _MOST_DEAD_ENDS:
                break
        ranked = sorted(by_meaning.values(), key=lambda attempt: _GRADES.index(attempt.judgement.grade))
        for attempt in ranked or [attempt for _, attempt in sorted(fallbacks, key=lambda each: not each[0])[:1]]:
            if all(compare(other.run, attempt.run).difference or attempt.run.fault for other in link.passed):
                link.passed.append(attempt)

    def _candidates(self, link: Link, wanted: Callable[[Candidate], bool]) -> Iterator[Candidate]:
        tried: set[object] = set()
        try:
            for candidate in filter(wanted, link.case.diagnosis.candidates()):
                key = frozenset(candidate.sources.items()), candidate.standard
                if candidate.declined:
                    link.refused.append(Refusal(candidate.title, candidate.declined))
                elif candidate.sources and key not in tried:
                    tried.add(key)
                    yield candidate
                if len(tried) >= _MOST_CANDIDATES or self._runner.count >= _MOST_RUNS:
                    return
                if not candidate.meaning and not wanted(candidate):
                    return
        except NoEvidence as missing:
            link.refused.append(Refusal("a rewrite", str(missing)))
