"""Counts how often the unchecked repair from a trace is right: `python -m tests.traces.measure [CASE]...`."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from autofix.engine.recording import record
from autofix.engine.replay import Replay
from autofix.model.job import Job, Options
from tests.cases import PYTHON, Bench, cases_in, same_figures


def judge(case, bench, trace):
    bench.load(case)
    command = tuple(case.spec["run"])
    recorded = record(Job(command, bench.folder, PYTHON), Options(), trace, lambda _: None)
    replay = Replay(trace, bench.folder, Options())
    report = replay.report()
    blamed = {f"{bench.name(each.culprit.file)}:{each.culprit.line}" for each in report.findings}
    located = bool(blamed & set(case.spec["culprit"]))
    if report.outcome == "undecided":
        verdicts = [verdict_on(repair.changes, case, bench) for repair in report.findings[0].repairs]
        return located, recorded.runs, "right after a question" if "right" in verdicts else "no right answer"
    return located, recorded.runs, verdict_on(report.changes, case, bench) if report.changes else "no repair"


def verdict_on(changes, case, bench):
    for change in changes:
        change.path.write_bytes(change.after)
    done = subprocess.run([PYTHON, *case.spec["run"]], cwd=bench.folder, capture_output=True, text=True, check=False)
    for change in changes:
        change.path.write_bytes(change.before)
    if done.returncode:
        return "still fails"
    is_right = any(same_figures(done.stdout, bench.output_after(bench.changes(diff))) for diff in case.diffs("right"))
    return "right" if is_right else "runs, and learns something else"


def main():
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    totals = Counter()
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as traces:
        bench = Bench(Path(project))
        for case in cases_in("cases"):
            name = case.folder.name
            is_plain = case.spec["expect"] != "healthy" and len(case.spec["run"]) == 1 and not name.startswith("setup-")
            if is_plain and name in (sys.argv[1:] or [name]):
                located, runs, verdict = judge(case, bench, Path(traces) / name)
                print(f"{name}: {verdict}; {runs} runs{'' if located else '; not located'}", flush=True)
                totals.update(["programs", verdict, f"{runs} runs", *(["located"] if located else [])])
        bench.close()
    for label, count in sorted(totals.items()):
        print(f"{count:4} {label}")


if __name__ == "__main__":
    main()
