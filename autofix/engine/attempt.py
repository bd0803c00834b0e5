"""Runs one candidate and has it graded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

from autofix.check import Judgement, Trial, compare, judge, still_fails
from autofix.diagnose import Code, Evidence, diagnose, head_start, needless_retains
from autofix.engine.program import Program
from autofix.engine.runner import Runner
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.job import Options
from autofix.records.plan import Plan
from autofix.records.run import Fault, Run

_UPDATES_PAST_FAULT = 4


@dataclass(frozen=True)
class Attempt:
    candidate: Candidate
    program: Program
    run: Run
    judgement: Judgement


@dataclass(frozen=True)
class Case:
    """One fault of one version of the program."""

    program: Program
    run: Run
    fault: Fault
    runner: Runner
    options: Options

    @cached_property
    def evidence(self) -> Evidence:
        rerun = partial(self.runner.run, self.program)
        return Evidence(self.run, self.fault, _code(self.program), self.options.detach_style, rerun)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        if self.runner.has_room and (guess := head_start(self.evidence)):
            self.runner.begin(self.program.with_(guess.sources), self._strict_plan)
        return diagnose(self.evidence)

    @cached_property
    def _strict_plan(self) -> Plan:
        steps = self.options.steps
        past = steps and max(steps, max(self.fault.counts.values(), default=0) + _UPDATES_PAST_FAULT)
        return Plan(measure=True, fault=self.fault.backward, steps=past, coast_until=self.evidence.plan.coast_until)

    def run_strictly(self, program: Program) -> Run:
        return self.runner.run(program, self._strict_plan)

    def grade(self, program: Program, standard: Standard) -> tuple[Judgement, Run]:
        self.runner.begin(self.program, standard.reference)
        if standard.rule != "equal":
            run = self.run_strictly(program)
            return self._judge(program, standard, run), run
        reference = partial(self.runner.run, self.program, standard.reference)
        if not self.runner.has_room:
            reference()

        def has_gone_wrong(so_far: Run) -> bool:
            return compare(reference(), so_far, self.fault.backward).difference is not None

        run = self.runner.run(program, self._strict_plan, give_up=has_gone_wrong)
        judgement = self._judge(program, standard, run)
        # A difference that the script's own noise explains is no reason to have stopped it.
        if judgement.grade != "refused" and (whole := self.run_strictly(program)) is not run:
            return self._judge(program, standard, whole), whole
        return judgement, run

    def _judge(self, program: Program, standard: Standard, run: Run) -> Judgement:
        if reason := still_fails(self.fault, run, partial(program.span_in, self.program)):
            return Judgement("refused", reason=reason)

        def candidate(plan: Plan) -> Run:
            return self.runner.run(program, self.program.plan_for(program, plan))

        return judge(Trial(standard, self.fault, run, partial(self.runner.run, self.program), candidate))

    def attempt(self, candidate: Candidate) -> Attempt:
        program = self.program.with_(candidate.sources)
        judgement, run = self.grade(program, candidate.standard or self.diagnosis.standard)
        attempt = Attempt(candidate, program, run, judgement)
        return self._tidied(attempt) if judgement.grade in ("exact", "sound") and not attempt.run.faults else attempt

    def _tidied(self, attempt: Attempt) -> Attempt:
        """Take out a `retain_graph=True` that nothing needs now, if the run then stays the same."""
        tidy = needless_retains(attempt.run, _code(attempt.program), lambda: self.evidence.survey)
        if tidy is None:
            return attempt
        program = attempt.program.with_(tidy.sources)
        run = self.run_strictly(program)
        if run.faults or run.ending != attempt.run.ending or compare(attempt.run, run).difference:
            return attempt
        titled = replace(attempt.candidate, title=f"{attempt.candidate.title}, and {tidy.title}")
        return Attempt(titled, program, run, attempt.judgement)


def _code(program: Program) -> Code:
    return Code(program.read, partial(program.line_in, program.original))
