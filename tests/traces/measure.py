"""Counts how often the unchecked repair from a trace is right, over corpus/cases: `python -m tests.traces.measure`."""

import os
import tempfile
from collections import Counter
from pathlib import Path

from autofix.engine.recording import record
from autofix.engine.replay import Replay
from autofix.records.job import Job, Options
from tests.cases import PYTHON, Bench, cases_in, same_figures


def judge(case, bench, trace):
    bench.load(case)
    command = tuple(word if (bench.folder / word).exists() else "entry.py" for word in case.spec["run"])
    recorded = record(Job(command, bench.folder, PYTHON), Options(), trace, lambda _: None)
    report = Replay(trace, bench.folder, "detach").report()
    blamed = {f"{bench.name(each.culprit.file)}:{each.culprit.line}" for each in report.findings}
    located = bool(blamed & set(case.spec["culprit"]))
    if not report.changes:
        return located, recorded.runs, "no repair"
    try:
        printed = bench.output_after(report.changes)
    except AssertionError:
        return located, recorded.runs, "still fails"
    is_right = any(same_figures(printed, bench.output_after(bench.changes(diff))) for diff in case.diffs("right"))
    return located, recorded.runs, "right" if is_right else "runs, and learns something else"


def main():
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    totals = Counter()
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as traces:
        bench = Bench(Path(project))
        for case in cases_in("cases"):
            name = case.folder.name
            if case.spec["expect"] != "healthy" and len(case.spec["run"]) == 1 and not name.startswith("setup-"):
                located, runs, verdict = judge(case, bench, Path(traces) / name)
                print(f"{name}: {verdict}; {runs} runs{'' if located else '; not located'}", flush=True)
                totals.update(["programs", verdict, f"{runs} runs", *(["located"] if located else [])])
        bench.close()
    for label, count in sorted(totals.items()):
        print(f"{count:4} {label}")


if __name__ == "__main__":
    main()
