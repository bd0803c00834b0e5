"""One fault of one version of the program, and the runs of an edit to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

from autofix.engine.noise import NoisyRunner, noise_of
from autofix.flow.conflict import Conflict
from autofix.flow.evidence import OF_OLD_GRAPHS
from autofix.judge import Trial
from autofix.judge.noise import spread
from autofix.model.edit import Option
from autofix.model.job import Options
from autofix.model.plan import Plan
from autofix.model.program import Program
from autofix.model.reading import Reading
from autofix.model.report import Span
from autofix.model.run import Fault, Noise, Run
from autofix.readings import conflict_of
from autofix.repair import Code, Context, head_start, option_for
from autofix.run.runner import Runner

_UPDATES_PAST_FAULT = 4


@dataclass(frozen=True, eq=False)
class Case:
    program: Program
    run: Run
    fault: Fault
    plain_runner: Runner
    options: Options

    @cached_property
    def runner(self) -> Runner | NoisyRunner:
        """Makes runs that can be compared with each other."""
        noise = self.run.noise or self._noise()
        return NoisyRunner(self.plain_runner, noise) if noise else self.plain_runner

    def _noise(self) -> Noise | None:
        runner, written = self.plain_runner, self.context.plan
        guess = head_start(self.context)
        # A run that is needed anyway may show that the script repeats itself.
        needed = (self.program.with_(guess.sources), self.strict_plan) if guess else None
        if needed is None and self.fault.symptom in OF_OLD_GRAPHS:
            needed = self.program, self.context.tapped_plan
        if needed:
            runner.begin(*needed)
        survey = runner.run(self.program, written)
        if needed:
            run = runner.run(*needed, give_up=lambda so_far: spread(survey, so_far) > 0)
            if run.backward_count > self.fault.backward and not spread(survey, run):
                return None
        return noise_of(self.program, self.run, self.fault, written, self.strict_plan, runner)

    @cached_property
    def context(self) -> Context:
        def rerun(plan: Plan) -> Run:
            return self.runner.run(self.program, plan)

        return Context(self.run, self.fault, rerun, code_of(self.program), self.options.detach_style)

    @cached_property
    def conflict(self) -> Conflict:
        return conflict_of(self.context)

    @cached_property
    def places(self) -> set[object]:
        """Where the conflict is: in the source as the user has it, and by its text, as an edit may have copied it."""
        line = partial(self.program.line_in, self.program.original)
        return {
            tuple((str(frame.span.file), line(frame.span.file, frame.span.line)) for frame in stack)
            for stack in self.conflict.stacks
        } | {
            tuple(self._text(frame.span) for frame in stack)
            for stack in self.conflict.stacks
            if self.conflict.kind == "crossing"
        }

    @cached_property
    def identity(self) -> object:
        """The same for one fault in every version of the program."""
        fault, line = self.fault, partial(self.program.line_in, self.program.original)
        places = (frame.span for stack in (fault.stack, *fault.suspects) for frame in stack)
        lines = tuple((span.file, line(span.file, span.line)) for span in places)
        return fault.symptom, fault.optimizer, lines, tuple(weight.name for weight in fault.weights)

    def _text(self, span: Span) -> bytes:
        return b"".join(self.program.read(span.file).splitlines()[span.line - 1 : span.end_line]).strip()

    @cached_property
    def strict_plan(self) -> Plan:
        steps = self.options.steps
        past = steps and max(steps, max(self.fault.counts.values(), default=0) + _UPDATES_PAST_FAULT)
        coast_until, exposed = self.context.plan.coast_until, self.run.is_exposed
        return Plan(measure=True, fault=self.fault.backward, steps=past, coast_until=coast_until, exposed=exposed)

    def option(self, reading: Reading) -> Option:
        return option_for(self.context, self.conflict, reading)

    def run_strictly(self, program: Program) -> Run:
        return self.runner.run(program, self.strict_plan)

    def run_as_it_trains(self, program: Program) -> Run:
        return self.plain_runner.run(program, self.strict_plan)

    def trial(self, edited: Program, run: Run | None = None, original: Program | None = None) -> Trial:
        strict = run or self.run_strictly(edited)
        return Trial(
            self.fault,
            self.context.plan,
            strict,
            self.strict_plan,
            original=partial(self.runner.run, original or self.program),
            edited=partial(self.runner.run, edited),
            live_original=partial(self.plain_runner.run, original or self.program),
            live_edited=partial(self.plain_runner.run, edited),
        )

    def begin_reference(self, reading: Reading) -> None:
        """Let the long reference run beside the edit's own run."""
        if reading.check == "reference" and self.runner.run(self.program, reading.plan).ending == "budget":
            whole = replace(reading.plan.bare, reach=None, steps=self.strict_plan.steps)
            if reading.plan.reach is not None and not self.options.steps:
                self.runner.begin(self.program, whole)


def code_of(program: Program) -> Code:
    return Code(program.read, program.name_lines)
