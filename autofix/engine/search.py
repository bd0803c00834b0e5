"""Looks for the edit that expresses one reading. Where it takes several edits, they are judged together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from autofix.engine.case import Case, code_of
from autofix.flow.evidence import NoEvidence
from autofix.judge import Judgement, Trial, compare, judge, still_fails, still_shows
from autofix.judge.noise import agreement
from autofix.judge.trial import Unchecked
from autofix.model.edit import MOST_CANDIDATES, Candidate, Option
from autofix.model.program import Program
from autofix.model.reading import Reading
from autofix.model.report import Refusal
from autofix.model.run import Run
from autofix.repair import needless_retains
from autofix.repair.code import NOTHING_TO_CHANGE

_MOST_STACKED = 8
_MOST_HALF_DONE = 3
_MOST_FALLBACKS = 3
_MOST_RUNS = 400


@dataclass(frozen=True)
class Attempt:
    candidate: Candidate
    program: Program
    trial: Trial
    judgement: Judgement

    @property
    def run(self) -> Run:
        return self.trial.strict


@dataclass
class Search:
    case: Case
    reading: Reading
    case_after: Callable[[Program, Run], Case | None]
    """The error or silent fault that an edited program's run shows."""
    is_dead_end: Callable[[Attempt], bool]
    progress: Callable[[str], None]
    refused: list[Refusal] = field(default_factory=list)
    _is_void: bool = False

    def best(self, option: Option) -> Attempt | None:
        if self.reading.meaning == "meant":
            return self._unchanged()
        fallbacks: list[Attempt] = []
        for attempt in self._attempts(self.case, option, (), fallbacks):
            if attempt.judgement.passes and not self._may_lose_a_write(attempt) and not self.is_dead_end(attempt):
                return self._tidied(attempt)
            fallbacks.append(attempt)
            if len(fallbacks) >= _MOST_FALLBACKS:
                break
        fallback = min(fallbacks, key=lambda each: not each.judgement.passes, default=None)
        return self._tidied(fallback) if fallback and fallback.judgement.passes else fallback

    def begin(self, option: Option) -> None:
        for candidate in islice(self._candidates(self.case, option), 1):
            self.case.runner.begin(self.case.program.with_(candidate.sources), self.case.strict_plan)

    def _unchanged(self) -> Attempt:
        case = self.case
        run = case.runner.run(case.program, replace(case.strict_plan, exposed=False))
        judgement = Judgement("sound", ("nothing is changed",))
        return Attempt(Candidate("leave it as it is", {}), case.program, case.trial(case.program, run), judgement)

    def _may_lose_a_write(self, attempt: Attempt) -> bool:
        """Code that was not reached may read what a write leaves behind."""
        is_write = self.case.conflict.kind in ("write", "view-write", "out-write")
        return is_write and attempt.judgement.is_partial and not attempt.candidate.keeps_aliases

    def _attempts(
        self, case: Case, option: Option, earlier: tuple[Candidate, ...], fallbacks: list[Attempt]
    ) -> Iterator[Attempt]:
        """Those that are not refused, single edits first."""
        half_done: list[tuple[Case, Reading, Candidate]] = []
        for candidate in self._candidates(case, option):
            if any(map(self._may_lose_a_write, fallbacks)) and not candidate.keeps_aliases:
                continue
            self.progress(f"Checking: {candidate.title}")
            program, stacked = case.program.with_(candidate.sources), _joined((*earlier, candidate))
            run = self._run(program)
            if reason := still_fails(case.fault, run, partial(program.span_in, case.program)) or still_shows(
                case.fault, case.run, run
            ):
                self.refused.append(Refusal(stacked.title, reason))
            elif candidate.sources and (remainder := self._remainder(program, run)):
                half_done.append((*remainder, candidate))
            elif attempt := self._judged(stacked, program, run):
                yield attempt
        for later, reading, candidate in half_done[: 1 if earlier else _MOST_HALF_DONE]:
            self.refused.append(Refusal(_joined((*earlier, candidate)).title, "it leaves part of the fault"))
            if len(earlier) < _MOST_STACKED:
                yield from self._attempts(later, later.option(reading), (*earlier, candidate), fallbacks)

    def _candidates(self, case: Case, option: Option) -> Iterator[Candidate]:
        tried: set[object] = set()
        try:
            for candidate in option.candidates():
                key = frozenset(candidate.sources.items())
                if candidate.declined and candidate.declined != NOTHING_TO_CHANGE:
                    self.refused.append(Refusal(candidate.title, candidate.declined))
                elif not candidate.declined and key not in tried:
                    tried.add(key)
                    yield candidate
                if self._is_void or len(tried) >= MOST_CANDIDATES or case.runner.count >= _MOST_RUNS:
                    return
        except NoEvidence as missing:
            self.refused.append(Refusal("a rewrite", str(missing)))

    def _run(self, program: Program) -> Run:
        """A long run is given up once it has parted from the reference."""
        case = self.case
        if self.reading.check != "reference":
            return case.run_strictly(program)
        reference = case.runner.run(case.program, self.reading.plan)
        case.begin_reference(self.reading)

        def has_parted(so_far: Run) -> bool:
            return compare(reference, so_far, case.fault.backward).difference is not None

        return case.runner.run(program, case.strict_plan, give_up=has_parted)

    def _remainder(self, program: Program, run: Run) -> tuple[Case, Reading] | None:
        later, conflict = self.case_after(program, run), self.case.conflict
        if later is None or later.conflict.kind != conflict.kind or later.places.isdisjoint(self.case.places):
            return None
        return next(
            ((later, reading) for reading in later.conflict.readings if reading.meaning == self.reading.meaning), None
        )

    def _judged(self, candidate: Candidate, program: Program, run: Run) -> Attempt | None:
        trial = self.case.trial(program, run)
        judgement = judge(trial, self.reading)
        # A difference that the script's own noise explains is no reason to have given its run up.
        if judgement.passes and (whole := self.case.run_strictly(program)) is not run:
            trial = self.case.trial(program, whole)
            judgement = judge(trial, self.reading)
        self._is_void |= judgement.is_void
        if judgement.grade == "refused" or judgement.departs:
            self.refused.append(Refusal(candidate.title, judgement.reason))
            return None
        return Attempt(candidate, program, trial, judgement)

    def _tidied(self, attempt: Attempt) -> Attempt:
        """Take out a `retain_graph=True` that nothing needs now, if the run then stays the same."""
        if attempt.run.faults or not attempt.candidate.sources or not self.case.conflict.concerns_retaining:
            return attempt
        tidy = needless_retains(attempt.run, code_of(attempt.program), lambda: self.case.context.survey)
        if tidy is None:
            return attempt
        program = attempt.program.with_(tidy.sources)
        run = self.case.run_strictly(program)
        if run.faults or run.ending != attempt.run.ending or not self._repeats(attempt, run):
            return attempt
        titled = replace(attempt.candidate, title=f"{attempt.candidate.title}, and {tidy.title}")
        return Attempt(titled, program, self.case.trial(program, run), attempt.judgement)

    def _repeats(self, attempt: Attempt, run: Run) -> bool:
        again = partial(attempt.trial.edited, self.case.strict_plan, 1)
        try:
            found, _ = agreement(attempt.run, run, 0, again)
        except Unchecked:
            return False
        return not found.difference


def _joined(stack: tuple[Candidate, ...]) -> Candidate:
    return replace(
        stack[0],
        title=", and ".join(frame.title for frame in stack),
        assumes=", and that ".join(filter(None, dict.fromkeys(frame.assumes for frame in stack))),
        keeps_aliases=all(frame.keeps_aliases for frame in stack),
    )
