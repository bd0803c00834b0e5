"""Counts how often a watched job names the culprit: `python -m tests.traces.measure_watch [--late] [--shapes]`.

A case lists its culprits. For a shape, they are those that `propose` names. Further words choose programs by name.
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from autofix.engine.known import RUN_AGAIN
from autofix.engine.replay import Replay
from autofix.files.parse import read_patch
from autofix.model.job import Options
from tests.cases import SHAPES, Bench, cases_in, same_figures
from tests.traces.watched import watched

_SILENT = "no error of autograd's and no NaN"


def finding_in(folder, command, is_late):
    errors = watched(folder, *command, hurried=is_late)[2]
    assert "a bug of its own" not in errors, errors
    return Replay(folder / "autofix.trace", folder, Options()).finding if any(folder.glob("*.trace")) else None


def place_of(span, folder):
    return f"{span.file.relative_to(folder).as_posix()}:{span.line}"


def verdict_on_culprit(finding, folder, culprits):
    if finding.advice == RUN_AGAIN:
        return "culprit: none is named"
    if place_of(finding.culprit, folder) in culprits:
        return "culprit: the expected line"
    return "culprit: none is named" if finding.culprit_note == "fails here" else "culprit: another line"


def judge_case(case, folder, is_late):
    shutil.copytree(case.folder / "program", folder)
    finding = finding_in(folder, case.spec["run"], is_late)
    if finding is None:
        return None, [_SILENT]
    verdicts = [verdict_on(each.changes, case, folder) for each in finding.repairs[: None if finding.question else 1]]
    if finding.question and verdicts:
        verdicts = ["right after a question" if "right" in verdicts else "no right answer"]
    return finding, [verdict_on_culprit(finding, folder, case.spec["culprit"]), f"repair: {[*verdicts, 'none'][0]}"]


def judge_shape(shape, folder, is_late):
    folder.mkdir()
    with closing(Bench(folder)) as bench:
        session = bench.write(shape.broken)
        finding = finding_in(folder, ["entry.py"], is_late)
        if finding is None:
            return None, [_SILENT]
        culprits = [place_of(each.culprit, folder) for each in session.propose().findings]
    return finding, [verdict_on_culprit(finding, folder, culprits)]


def verdict_on(changes, case, folder):
    status, printed = outcome(changes, case, folder)
    if status:
        return "still fails"
    patches = (read_patch(diff.read_bytes(), folder, Path.read_bytes) for diff in case.diffs("right"))
    is_right = any(same_figures(printed, outcome(patch, case, folder)[1]) for patch in patches)
    return "right" if is_right else "runs, and learns something else"


def outcome(changes, case, folder):
    for change in changes:
        change.path.write_bytes(change.after)
    status, printed, _ = watched(folder, *case.spec["run"], watch=False)
    for change in changes:
        change.path.write_bytes(change.before)
    return status, printed


def programs():
    if "--shapes" in sys.argv:
        return [(shape.path.stem, judge_shape, shape) for shape in SHAPES if shape.outcome != "healthy"]
    cases = (case for case in cases_in("cases") if case.spec["expect"] != "healthy" and len(case.spec["run"]) == 1)
    return [(case.folder.name, judge_case, case) for case in cases if not case.folder.name.startswith("setup-")]


def main():
    os.environ.update(OMP_NUM_THREADS="1", PYTHONDONTWRITEBYTECODE="1")
    names, totals = [word for word in sys.argv[1:] if not word.startswith("--")], Counter()
    with tempfile.TemporaryDirectory() as projects:
        for name, judge, program in programs():
            if name in (names or [name]):
                folder = Path(projects).resolve() / name
                finding, verdicts = judge(program, folder, "--late" in sys.argv)
                told = [f"{finding.kind} at {place_of(finding.culprit, folder)}"] if finding else []
                print(f"{name}: {'; '.join([*verdicts, *told])}", flush=True)
                totals.update(["programs", *verdicts])
    for label, count in sorted(totals.items()):
        print(f"{count:4} {label}")


if __name__ == "__main__":
    main()
