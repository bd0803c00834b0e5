"""Counts how often a watched job names the culprit: `python -m tests.traces.measure_watch [--late] [CASE]...`."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from autofix.engine.replay import Replay
from autofix.files.parse import read_patch
from autofix.model.job import Options
from tests.cases import cases_in, same_figures
from tests.traces.watched import watched


def judge(case, folder, is_late):
    shutil.copytree(case.folder / "program", folder)
    status, _, errors = watched(folder, *case.spec["run"], hurried=is_late)
    assert "a bug of its own" not in errors, errors
    if not any(folder.glob("*.trace")):
        return ["no error and no NaN" if status == 0 else "an error that is not autograd's"], ""
    finding = Replay(folder / "autofix.trace", folder, Options()).finding
    blamed = f"{finding.culprit.file.relative_to(folder).as_posix()}:{finding.culprit.line}"
    told = f"{finding.kind} at {blamed}"
    if "One run does not show" in finding.detail or "was not seen" in finding.detail:
        return ["culprit: said to be unknown"], told
    verdicts = [verdict_on(each.changes, case, folder) for each in finding.repairs[: None if finding.question else 1]]
    if finding.question and verdicts:
        verdicts = ["right after a question" if "right" in verdicts else "no right answer"]
    place = "the case's" if blamed in case.spec["culprit"] else "another line"
    return [f"culprit: {place}", f"repair: {next(iter(verdicts), 'none')}"], told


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


def main():
    os.environ.update(OMP_NUM_THREADS="1", PYTHONDONTWRITEBYTECODE="1")
    names, totals = [word for word in sys.argv[1:] if word != "--late"], Counter()
    with tempfile.TemporaryDirectory() as projects:
        for case in cases_in("cases"):
            name = case.folder.name
            is_plain = case.spec["expect"] != "healthy" and len(case.spec["run"]) == 1 and not name.startswith("setup-")
            if is_plain and name in (names or [name]):
                verdicts, told = judge(case, Path(projects).resolve() / name, "--late" in sys.argv)
                print(f"{name}: {'; '.join(verdicts)}; {told}", flush=True)
                totals.update(["programs", *verdicts])
    for label, count in sorted(totals.items()):
        print(f"{count:4} {label}")


if __name__ == "__main__":
    main()
