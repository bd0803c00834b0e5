"""Holds the working tree against a healthy revision: every training of the command, and every process of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

from autofix.engine.devices import device_notes
from autofix.engine.findings import findings_of, sources_of
from autofix.engine.rounds import Link, Rounds
from autofix.engine.turns import Stages, is_idle, unseen, untraced_note
from autofix.judge import Labels, outputs
from autofix.judge.sameness import Sameness, Versions, sameness
from autofix.model.job import Options
from autofix.model.plan import WholePlan
from autofix.model.program import Program
from autofix.model.report import Verdict, worst
from autofix.model.run import Run
from autofix.run.runner import Runner

_ARRAYS = (".npy", ".npz", ".safetensors", ".pkl", ".pickle", ".joblib", ".h5", ".hdf5", ".mat", ".msgpack", ".onnx")


def compare_versions(
    name: str, revision: Program, tree: Program, stages: Stages, progress: Callable[[str], None]
) -> Verdict | None:
    """None if the revision has a fault. `tree` is its own original, so that findings point into today's files."""
    against = _Against(name, revision, tree, stages.runner, stages.options, progress)
    verdict = against.verdict(Verdict("unchecked", stages.layer, against=name))
    if verdict and verdict.grade != "refused" and (reason := unseen(stages.job, stages.layer, tree.sources)):
        return replace(verdict, grade="unchecked", evidence=(), reason=reason)
    return verdict


@dataclass(frozen=True)
class _Training:
    program: Program
    turn: int
    runner: Runner
    run: Run

    def again(self, plan: WholePlan, attempt: int, process: tuple[int, int]) -> Run:
        return _processes(self.runner.run(self.program, plan, attempt)).get(process, Run("crashed"))


@dataclass(frozen=True)
class _Against:
    name: str
    revision: Program
    tree: Program
    new_runner: Callable[[int], Runner]
    """For a turn of the command."""
    options: Options
    progress: Callable[[str], None]

    @property
    def _plan(self) -> WholePlan:
        """The first graph has the parameters' names."""
        return WholePlan(measure=True, steps=self.options.steps, snapshots=(0,))

    def verdict(self, blank: Verdict) -> Verdict | None:
        """None if the revision has a fault."""
        references = []
        for training in self._trainings(self.revision, self.name):
            if self._faults(training):
                return None
            notes = device_notes(training.run, self.options.device)
            if failure := _failure(training.run):
                return replace(blank, reason=f"at {self.name}, {failure}", notes=notes, has_reference=False)
            references.append(training)
        if not references:
            return replace(blank, reason=f"at {self.name}, the script makes no backward call", has_reference=False)
        verdicts = []
        for number, pair in enumerate(zip_longest(references, self._trainings(self.tree, "the working tree")), 1):
            verdict = self._of_training(*pair, blank)
            verdicts.append(_within(f"training {number}", verdict) if len(references) > 1 else verdict)
            if verdict.grade == "refused":
                break
        verdict = _joined(verdicts)
        return replace(verdict, notes=(*verdict.notes, *notes))

    def _trainings(self, program: Program, name: str) -> Iterator[_Training]:
        turn: int | None = 0
        while turn is not None:
            self.progress(f"Running {name}")
            runner = self.new_runner(turn)
            run = runner.run(program, self._plan)
            if not is_idle(run) or run.faults:
                yield _Training(program, turn, runner, run)
            turn = run.next_turn[0] if run.next_turn else None

    def _faults(self, training: _Training) -> list[Link]:
        return Rounds(training.runner, self.options, self.progress).mend(training.program, training.run, {})

    def _of_training(self, reference: _Training | None, tree: _Training | None, blank: Verdict) -> Verdict:
        if tree is None:
            return replace(blank, grade="refused", reason="the working tree does not train")
        if chain := self._faults(tree):
            findings = findings_of(chain)
            reason = f"it has a fault that {self.name} does not have ({findings[0].kind})"
            sources = sources_of(findings, self.tree)
            return replace(blank, grade="refused", reason=reason, findings=findings, sources=sources)
        if failure := _failure(tree.run):
            return replace(blank, grade="refused" if tree.run.ending == "crashed" else "unchecked", reason=failure)
        if reference is None:
            return replace(blank, grade="refused", reason=f"the command runs a training that {self.name} does not")
        self.progress("Comparing the two")
        tree = self._on_the_same_clock(reference, tree)
        ours, theirs = _processes(reference.run), _processes(tree.run)
        if ours.keys() != theirs.keys() and reference.run.ending == tree.run.ending == "finished":
            return replace(blank, grade="refused", reason=f"{len(theirs)} processes would train, not {len(ours)}")
        verdicts = []
        for number, process in enumerate(sorted(ours), 1):
            found = self._of_process(reference, tree, process)
            verdict = replace(blank, **vars(found))
            verdicts.append(_within(f"process {number}", verdict) if len(ours) > 1 else verdict)
        return self._limited(_joined(verdicts), reference, tree.run)

    def _of_process(self, reference: _Training, tree: _Training, process: tuple[int, int]) -> Sameness:
        ours, theirs = _processes(reference.run)[process], _processes(tree.run).get(process)
        if theirs is None:
            return Sameness("unchecked", reason="the working tree was stopped before it trained there")
        # A script that stops by its loss might never do so on steady weights.
        most = max(max(each.counts.values(), default=0) for each in _processes(reference.run).values())
        steady = replace(self._plan, steady=True, steps=self.options.steps or most + 1)
        versions = Versions(
            ours,
            theirs,
            again=lambda: reference.again(self._plan, 1, process),
            steady_reference=lambda attempt: reference.again(steady, attempt, process),
            steady_run=lambda twins: tree.again(replace(steady, twins=twins), 0, process),
        )
        return sameness(versions, Labels(variable for graph in ours.graphs.values() for variable in graph.variables))

    def _on_the_same_clock(self, reference: _Training, tree: _Training) -> _Training:
        """A runner gives every run the seeds of its first. That would hide an edited seed, so it is for clocks only."""
        first, edited = reference.run.seeds, tree.run.seeds
        if first == edited or len(first) != len(edited) or reference.turn != tree.turn or reference.run.others:
            return tree
        second = self.new_runner(reference.turn).run(self.revision, self._plan).seeds
        if len(second) != len(first) or any(a == b != c for a, b, c in zip(first, second, edited, strict=True)):
            return tree
        return replace(tree, runner=reference.runner, run=reference.runner.run(self.tree, self._plan))

    def _limited(self, verdict: Verdict, reference: _Training, run: Run) -> Verdict:
        """By how far the runs went."""
        first, endings = reference.run, (reference.run.ending, run.ending)
        if verdict.grade == "refused":
            return replace(verdict, notes=("The two set different seeds.",) * (run.seeds != first.seeds))
        if "timeout" in endings or "budget" in endings:
            made = min(max(each.counts.values(), default=0) for each in (first, run))
            why = "`--timeout` passed. Raise it" if "timeout" in endings else "it stalled, or its graph kept growing"
            shorter = f", or compare only the start with `--steps {made}`" * bool(made and "timeout" in endings)
            reason = f"a run was stopped after {made:,} updates: {why}{shorter}"
            return replace(verdict, grade="unchecked", reason=reason)
        if verdict.grade == "unchecked":
            return verdict
        if first.seeds and not run.seeds:
            reason = f"{self.name} sets a seed, and the working tree sets none: it is seeded only under autofix"
            return replace(verdict, grade="unchecked", reason=reason)
        if "steps" in endings:
            limit = f"nothing that the command does after update {self.options.steps:,} was compared (`--steps`)"
            return replace(verdict, grade="sound", evidence=(*verdict.evidence, limit))
        return self._by_outputs(verdict, reference, run)

    def _by_outputs(self, verdict: Verdict, reference: _Training, run: Run) -> Verdict:
        """What no optimizer or module holds, such as an average in a dictionary, shows only in them."""
        first, again = reference.run, partial(reference.runner.run, self.revision, self._plan, 1)
        contents = verdict.grade == "exact" or not first.counts
        aside = outputs.difference(first, run, first, again, contents)
        if aside and first.counts:
            ours, theirs = _only_arrays(first), _only_arrays(run)
            doubt = outputs.difference(ours, theirs, ours, lambda: _only_arrays(again()), contents)
        else:
            doubt = aside
        if doubt:
            return replace(verdict, grade="unchecked", reason=f"{doubt}, which may be part of what it learns")
        return replace(verdict, notes=(f"Apart from what is learned, {aside}.",) * bool(aside))


def _only_arrays(run: Run) -> Run:
    return replace(run, stdout="", outputs={path: each for path, each in run.outputs.items() if path.endswith(_ARRAYS)})


def _processes(run: Run) -> dict[tuple[int, int], Run]:
    return {each.process: each for each in (run, *run.others)}


def _failure(run: Run) -> str:
    if run.untraced:
        return untraced_note(run).removesuffix(".")
    if run.ending == "fault":
        return "the script ends at a fault that is silenced"
    if run.ending == "crashed":
        return f"the script fails: {run.error_line} {run.blocked}".strip()
    return "" if run.backward_count else "the script makes no backward call before `--timeout`"


def _within(part: str, verdict: Verdict) -> Verdict:
    evidence = tuple(f"{part}: {line}" for line in verdict.evidence)
    return replace(verdict, evidence=evidence, reason=verdict.reason and f"{part}: {verdict.reason}")


def _joined(verdicts: list[Verdict]) -> Verdict:
    grade = worst([verdict.grade for verdict in verdicts])
    decisive = next(verdict for verdict in verdicts if verdict.grade == grade)
    if grade in ("refused", "unchecked"):
        return decisive
    evidence = tuple(line for verdict in verdicts for line in verdict.evidence)
    notes = tuple(dict.fromkeys(note for verdict in verdicts for note in verdict.notes))
    assumes = next(filter(None, (verdict.assumes for verdict in verdicts)), "")
    return replace(decisive, evidence=evidence, assumes=assumes, notes=notes)
