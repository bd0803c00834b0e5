"""Follows an unrepaired fault into installed packages. A repair there is a patch for their authors, never written."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile
from pathlib import Path

from autofix.engine.case import Case
from autofix.engine.findings import findings_of
from autofix.engine.rounds import Link, Rounds
from autofix.flow.evidence import Evidence
from autofix.model.graph import Frame, Stack
from autofix.model.job import Options
from autofix.model.packages import package_of
from autofix.model.plan import Plan
from autofix.model.report import Finding, Related, Span, Upstream
from autofix.model.run import Fault, Write
from autofix.run.runner import EVERY_PACKAGE, Runner

_FOLLOWED = (
    *("overwritten", "freed", "stale", "kept", "no-graph", "unmarked", "numpy", "non-leaf", "non-scalar"),
    *("leaf-write", "view-write", "out-write"),
)
"""The others lie in how the script uses its optimizers and torch, even where a trainer makes the calls for it."""


def followed(
    link: Link, finding: Finding, runner: Runner, options: Options, progress: Callable[[str], None]
) -> tuple[Finding, ...]:
    """What to report in place of `finding`, which has no repair. One fault of a package may hide the next."""
    program, plan = link.case.program, Plan(steps=link.case.strict_plan.steps)
    if link.case.fault.symptom not in _FOLLOWED:
        return (finding,)
    failing = link.case.context.failing_event if link.case.fault.symptom == "numpy" else None
    if failing and any(use.value.is_live for use in failing.uses):
        return (finding,)  # the script itself hands the package a tensor
    progress("Looking for the cause in installed packages")
    if not (packages := _packages_involved(link.case, plan, runner)):
        return (finding,)
    with closing(runner.looking_into(packages)) as inside:
        run = inside.run(program, plan)
        if not (run.fault and _is_same(run.fault, link.case.fault)):
            return (finding,)
        write = _plain_write(Evidence(run, run.fault, partial(inside.run, program)))
        if write is None or _is_installed(_parted(write.writer, write.saver)):
            chain = Rounds(inside, options, progress).mend(program, run, {})
            if theirs := tuple(takewhile(_has_upstream, map(_as_upstream, chain, findings_of(chain)))):
                return theirs
    # The script's own lines are to blame, but the package's show what these do.
    return (_with_places(finding, _installed_places(write)) if write else finding,)


def _packages_involved(case: Case, plan: Plan, runner: Runner) -> set[Path]:
    """Those that compute or overwrite what the fault concerns, or in which it shows."""
    with closing(runner.looking_into(EVERY_PACKAGE)) as everywhere:
        fault = everywhere.run(case.program, plan).fault
    if fault is None or not _is_same(fault, case.fault):
        return set()
    computing, training = _made_at(fault), list[Stack]()
    (training if fault.call else computing).append(fault.stack)
    if (write := case.context.write) and write.library:
        (training if write.is_update else computing).append((write.library,))
    # A trainer such as Lightning calls the script's code, and then backward and step for it. The fault is not its own.
    callers = (frame for stack in (*computing, *training) for frame in dropwhile(_is_installed, reversed(stack)))
    return _called_last(computing) | (_called_last(training) - _packages(callers))


def _made_at(fault: Fault) -> list[Stack]:
    """Where the part of the graph was made that the fault concerns."""
    return [*fault.suspects, *(node.stack for node in fault.graph.nodes if node.failed or node.last_backward >= 0)]


def _called_last(stacks: list[Stack]) -> set[Path]:
    return _packages(frame for stack in stacks for frame in takewhile(_is_installed, reversed(stack)))


def _packages(frames: Iterable[Frame]) -> set[Path]:
    return {package for file in {frame.span.file for frame in frames} if (package := package_of(file))}


def _as_upstream(link: Link, finding: Finding) -> Finding:
    """Without `upstream` unless the fault is the package's: a patch there mends it, or all its places lie there."""
    case = link.case
    stacks = [_on_original(case, stack) for stack in (case.fault.stack, *_made_at(case.fault))]
    if write := _plain_write(case.context):
        write = replace(write, saver=_on_original(case, write.saver), writer=_on_original(case, write.writer))
        finding = _with_places(_blaming_caller(finding, write), _installed_places(write))
        stacks.insert(0, write.writer)
    if (package := package_of(finding.culprit.file)) is None:
        return finding
    patches = tuple(
        repair
        for repair in finding.repairs
        if repair.grade in ("exact", "sound") and {package_of(change.path) for change in repair.changes} == {package}
    )
    if not patches and not all(package_of(place.span.file) for place in finding.related if place.role != "fails"):
        return finding
    question = finding.question.text if finding.question and patches else ""
    return replace(
        _with_places(finding, _entry(stacks, finding.culprit)),
        repairs=(),
        refused=() if patches else finding.refused,
        picked=0,
        question=None,
        upstream=Upstream(package, patches, question),
    )


def _blaming_caller(finding: Finding, write: Write) -> Finding:
    """A routine that writes whatever it is handed is not at fault. The line that hands it a saved tensor is."""
    caller, routine = _parted(write.writer, write.saver).span, write.writer[-1].span
    if caller == routine or not _on_one_line(finding.culprit, routine):  # a flag is blamed where it is set
        return finding
    changed = Related("changed", finding.culprit, "the write itself")
    return replace(finding, culprit=caller, culprit_note="has it overwritten", related=(changed, *finding.related))


def _installed_places(write: Write) -> list[Related]:
    """Each stack's frames in packages, from where the two part."""
    places = []
    for role, noun, stack, other in (
        ("saved", "save", write.saver, write.writer),
        ("changed", "write", write.writer, write.saver),
    ):
        for frame in filter(_is_installed, stack[stack.index(_parted(stack, other)) :]):
            note = f"the {noun} itself" if frame is stack[-1] else f"leads to the {noun}"
            places.append(Related(role, frame.span, note))
    return places


def _entry(stacks: list[Stack], culprit: Span) -> list[Related]:
    """The script's last line on the way to the culprit, or else on the way to the failure."""
    leading = [stack for stack in stacks if any(_on_one_line(frame.span, culprit) for frame in stack)]
    own = (frame for stack in (*leading, *stacks) for frame in reversed(stack) if not _is_installed(frame))
    frame = next(own, None)
    return [Related("called", frame.span, "calls the package")] if frame else []


def _with_places(finding: Finding, places: list[Related]) -> Finding:
    def is_shown(place: Related) -> bool:
        same_role = (other.span for other in finding.related if other.role == place.role)
        spans = (*same_role, *[finding.culprit] * (place.role == "changed"))
        return any(_on_one_line(span, place.span) for span in spans)

    return replace(finding, related=(*finding.related, *(place for place in places if not is_shown(place))))


def _plain_write(evidence: Evidence) -> Write | None:
    write = evidence.write
    return write if write and write.saver and write.writer and not write.is_update else None


def _parted(stack: Stack, other: Stack) -> Frame:
    """The first frame of `stack` that `other` does not share, or else its last."""
    return next((frame for depth, frame in enumerate(stack) if (frame,) != other[depth : depth + 1]), stack[-1])


def _on_original(case: Case, stack: Stack) -> Stack:
    return tuple(replace(frame, span=case.program.span_in(case.program.original, frame.span)) for frame in stack)


def _is_same(fault: Fault, other: Fault) -> bool:
    return (fault.symptom, fault.backward) == (other.symptom, other.backward)


def _is_installed(frame: Frame) -> bool:
    return package_of(frame.span.file) is not None


def _has_upstream(finding: Finding) -> bool:
    return finding.upstream is not None


def _on_one_line(span: Span, other: Span) -> bool:
    return (span.file, span.line) == (other.file, other.line)
