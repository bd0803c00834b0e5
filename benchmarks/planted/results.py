"""Writes the table of results, and a folder for each miss."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path

from autofix.model.report import KINDS, Report
from benchmarks.planted.programs import Files, write_program
from benchmarks.planted.trial import Trial

COLUMNS = ("planted", "located", "repaired rightly", "left alone", "repaired wrongly", "right after a question")


def table(trials: Sequence[Trial]) -> str:
    def row(label: str, group: Sequence[Trial]) -> str:
        verdicts: list[str] = [trial.verdict for trial in group]
        counts = (len(group), sum(t.located for t in group), *map(verdicts.count, ("right", "left alone", "wrong")))
        counts += (sum(trial.asked for trial in group),)
        return f"{label:18}" + "".join(f"{n:{len(title) + 2}}" for n, title in zip(counts, COLUMNS, strict=True))

    groups = {kind: [trial for trial in trials if trial.plant.kind == kind] for kind in KINDS}
    rows = [row(kind, group) for kind, group in groups.items() if group]
    return "\n".join([f"{'kind':18}" + "".join(f"  {title}" for title in COLUMNS), *rows, row("total", trials)])


def headline(trial: Trial) -> str:
    flaws = {
        "after a question": trial.asked,
        "not located": not trial.located,
        "needless retain_graph": trial.retains_needlessly,
        "autofix crashed": isinstance(trial.report, str),
    }
    return f"{trial.plant.id}: " + ", ".join([trial.verdict, *(flaw for flaw, holds in flaws.items() if holds)])


def keep_miss(trial: Trial, root: Path) -> None:
    plant, folder = trial.plant, root / trial.plant.id
    write_program(plant.broken, folder / "broken")
    write_program(plant.healthy, folder / "healthy")
    (folder / "repair.diff").write_text(_diff(plant.broken, trial.repaired))
    sections = [
        headline(trial),
        f"The broken program: {plant.symptom}",
        f"Planted at: {', '.join(f'{file}:{line}' for file, line in sorted(plant.culprits))}",
        f"Seed, if the program sets none: {plant.seed}",
        "\n".join(_describe(trial.report)),
        *([f"The repaired program prints:\n{trial.printed}"] if trial.printed else []),
        *(f"Right ({title}):\n{output}" for title, output in plant.right_outputs.items()),
    ]
    (folder / "report.txt").write_text("\n\n".join(sections))


def keep_alarm(name: str, files: Files, report: Report | str, root: Path) -> None:
    write_program(files, root / f"alarm.{name}" / "healthy")
    (root / f"alarm.{name}" / "report.txt").write_text("\n".join(_describe(report)) + "\n")


def _describe(report: Report | str) -> Iterator[str]:
    if isinstance(report, str):
        yield report
        return
    yield f"Outcome: {report.outcome}"
    for finding in report.findings:
        yield f"{finding.kind} at {finding.culprit.file.name}:{finding.culprit.line}: {finding.message}"
        yield from (f"  {repair.grade}: {repair.title}" for repair in finding.repairs)
        yield from (f"  refused: {refusal.title}: {refusal.reason}" for refusal in finding.refused)
    yield from filter(None, (*report.notes, report.script_error))


def _diff(before: Files, after: Files) -> str:
    return "".join(
        line
        for name, text in before.items()
        for line in difflib.unified_diff(text.splitlines(True), after[name].splitlines(True), f"a/{name}", f"b/{name}")
    )
