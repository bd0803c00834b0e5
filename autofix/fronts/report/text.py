"""The report as a person reads it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from autofix.fronts.report.escape import printable_lines
from autofix.fronts.report.page import Page
from autofix.fronts.report.snippet import show_changes, show_patch, show_places
from autofix.fronts.report.wording import FAILURES, advice, assumption, headline, no_repair, unwritten
from autofix.model.job import Layer, Sources
from autofix.model.report import Finding, Question, Report, Upstream, Verdict
from autofix.run.sandbox import LIMITS

_GRADE_STYLES = {"exact": "bold green", "sound": "bold green", "unchecked": "bold yellow", "refused": "bold red"}


def show_report(page: Page, report: Report, root: Path) -> None:
    for number in range(1, len(report.findings) + 1):
        _show_finding(page, report, number, root)
    if report.outcome == "healthy":
        page.say(
            "As you answered, nothing needs to change." if report.findings else "No autograd fault found.", "bold green"
        )
        _show_grounds(page, report.checked, "")
    elif report.outcome in FAILURES:
        page.say(FAILURES[report.outcome], "bold yellow")
    for line in printable_lines(report.script_error) if report.script_error else ():
        page.line(("  │ ", "dim"), line)
    for note in report.notes:
        page.say(note)
    if report.sandbox:
        _show_layer(page, report.sandbox)


def show_news(page: Page, report: Report, earlier: Report, root: Path) -> None:
    """What a pick has added to a report that is on the page already."""
    for number, finding in enumerate(report.findings, 1):
        shown = earlier.findings[number - 1] if number <= len(earlier.findings) else None
        if shown is None or _choices(shown) != _choices(finding):
            _show_finding(page, report, number, root)
            continue
        # The repair of a later fault can let the check of an earlier one go further.
        for index, repair in enumerate(finding.repairs):
            if repair.grade != shown.repairs[index].grade:
                page.heading(f"Finding {number} (now {repair.grade})", _GRADE_STYLES[repair.grade], repair.title)
                _show_grounds(page, repair.evidence, "")
                page.line()
    for note in report.notes:
        if note not in earlier.notes:
            page.say(note)


def show_verdict(page: Page, verdict: Verdict, root: Path) -> None:
    for number in range(1, len(verdict.findings) + 1):
        _show_cause(page, verdict.findings, number, verdict.sources, root)
    page.heading(verdict.grade, _GRADE_STYLES[verdict.grade], headline(verdict))
    _show_grounds(page, verdict.evidence, verdict.assumes)
    if verdict.reason:
        page.say(verdict.reason, lead="  ✗ ", lead_style="red")
    page.line()
    for note in verdict.notes:
        page.say(note)
    if verdict.sandbox:
        _show_layer(page, verdict.sandbox)


def _show_layer(page: Page, layer: Layer) -> None:
    page.say(f"Sandbox: {layer}. {LIMITS[layer]}", "dim")


def _choices(finding: Finding) -> object:
    """What the user chooses among. A finding's own wording follows the pick, so it cannot tell two apart."""
    return [(repair.title, repair.changes) for repair in finding.repairs] or finding


def _show_finding(page: Page, report: Report, number: int, root: Path) -> None:
    finding = report.findings[number - 1]
    _show_cause(page, report.findings, number, report.sources, root)
    if finding.question:
        page.heading("Question", "bold yellow", finding.question.text)
        page.line()
    for index in range(len(finding.repairs)):
        _show_repair(page, report.findings, number, index, root)
    if finding.question:
        _show_rest_of_question(page, finding.question)
    if not finding.repairs:
        page.say(no_repair(finding), "bold yellow")
    elif (finding.question or len(finding.repairs) > 1) and finding.refused:
        page.line()
    for refusal in finding.refused:
        page.say(f"Refused ({refusal.title}): {refusal.reason}", lead="  ✗ ", lead_style="red")
    if not finding.repairs:
        page.say(advice(finding), lead="What to do: ", lead_style="bold")
    if finding.upstream:
        _show_upstream(page, finding.upstream)
    page.line()


def _show_upstream(page: Page, upstream: Upstream) -> None:
    if upstream.question:
        page.line()
        page.heading("Question for its authors", "bold yellow", upstream.question)
    for patch in upstream.patches:
        page.line()
        page.heading(f"Patch to send upstream ({patch.grade})", _GRADE_STYLES[patch.grade], patch.title)
        show_patch(page, patch.changes, upstream.package.parent)
        page.line()
        _show_grounds(page, patch.evidence, patch.assumes)
        if patch.choice:
            page.say(patch.choice, lead="  ")


def _show_cause(page: Page, findings: Sequence[Finding], number: int, sources: Sources, root: Path) -> None:
    finding = findings[number - 1]
    count = f"[{number}/{len(findings)}] " if len(findings) > 1 else ""
    page.heading(count + finding.kind, "bold red", finding.message)
    if finding.detail:
        page.say(finding.detail)
    page.line()
    show_places(page, finding, sources, root)
    page.line()


def _show_repair(page: Page, findings: Sequence[Finding], number: int, index: int, root: Path) -> None:
    finding = findings[number - 1]
    repair, has_alternatives = finding.repairs[index], len(finding.repairs) > 1
    name, remarks = "Repair", [str(repair.grade)]
    if finding.question:
        name = f"Answer {index + 1}"
        remarks += ["picked"] * (index == finding.picked)
    elif has_alternatives:
        name += f" {index + 1} of {len(finding.repairs)}"
        if index == finding.picked:
            remarks.append("picked" if index else "the default")
    if index:
        page.line()
    title = repair.choice if finding.question else repair.title
    page.heading(f"{name} ({', '.join(remarks)})", _GRADE_STYLES[repair.grade], title)
    if finding.question:
        page.say(f"{repair.title[:1].upper()}{repair.title[1:]}.", lead="  ")
    show_changes(page, repair.changes, root)
    page.line()
    _show_grounds(page, repair.evidence, "" if finding.question else repair.assumes, repair.grade != "unchecked")
    if repair.choice and not finding.question:
        page.say(repair.choice, lead="  ")
    if index != finding.picked:
        pick = f"{number}:{index + 1}" if len(findings) > 1 or finding.question else index + 1
        page.say(f"Choose it with `--pick {pick}`.", lead="  ")


def _show_rest_of_question(page: Page, question: Question) -> None:
    if rest := [*map(unwritten, question.unwritten), *filter(None, [question.difference])]:
        page.line()
        page.say("\n".join(rest))


def _show_grounds(page: Page, evidence: Sequence[str], assumes: str, is_checked: bool = True) -> None:
    lead, style = ("  ✓ ", "green") if is_checked else ("  ? ", "yellow")
    for fact in evidence:
        page.say(fact, lead=lead, lead_style=style)
    if assumes:
        page.say(assumption(assumes), lead="  ")
