"""Counts how often a watched job names the case's culprit: `python -m tests.traces.measure_watch [--late] [CASE]...`."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from autofix.engine.replay import Replay
from autofix.model.job import Options
from tests.cases import cases_in
from tests.traces.watched import watched


def judge(case, folder, is_late):
    shutil.copytree(case.folder / "program", folder)
    status, _, errors = watched(folder, *case.spec["run"], hurried=is_late)
    assert "a bug of its own" not in errors, errors
    if not (folder / "autofix.trace").exists():
        return "no error and no NaN" if status == 0 else "another error", ""
    finding = Replay(folder / "autofix.trace", folder, Options()).finding
    blamed = f"{finding.culprit.file.relative_to(folder).as_posix()}:{finding.culprit.line}"
    told = f"{finding.kind} at {blamed}, {len(finding.repairs)} repairs"
    if "One run does not show" in finding.detail or "was not seen" in finding.detail:
        return "says what is known", told
    return "the culprit" if blamed in case.spec["culprit"] else "another line", told


def main():
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    names, totals = [word for word in sys.argv[1:] if word != "--late"], Counter()
    with tempfile.TemporaryDirectory() as projects:
        for case in cases_in("cases"):
            name = case.folder.name
            is_plain = case.spec["expect"] != "healthy" and len(case.spec["run"]) == 1 and not name.startswith("setup-")
            if is_plain and name in (names or [name]):
                verdict, told = judge(case, Path(projects).resolve() / name, "--late" in sys.argv)
                print(f"{name}: {verdict}; {told}", flush=True)
                totals[verdict] += 1
    for label, count in totals.most_common():
        print(f"{count:4} {label}")


if __name__ == "__main__":
    main()
