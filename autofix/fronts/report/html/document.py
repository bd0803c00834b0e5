"""Fills the templates. All that they print is escaped, unless a filter has done so."""

from __future__ import annotations

import base64
import hashlib
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from autofix.fronts.report import wording
from autofix.fronts.report.cells import place_name
from autofix.fronts.report.escape import printable, printable_lines
from autofix.fronts.report.html.chart import charts
from autofix.fronts.report.html.diagram import diagram_rows
from autofix.fronts.report.html.listing import diffs, excerpt
from autofix.model.overview import Overview, State
from autofix.model.report import Outcome, Report
from autofix.run.sandbox import LIMITS

_OUTCOMES: Mapping[Outcome, str] = {
    "healthy": "No autograd fault found.",
    "proposed": "A repair is proposed.",
    "applied": "The repair was applied.",
    "explained": "A fault was found, but no complete repair.",
    "undecided": "The repair depends on what you meant.",
    **wording.FAILURES,
}

_STATES: Mapping[State, tuple[str, str]] = {
    "trained": ("trained", "An optimizer trains it, but no size was recorded."),
    "by-hand": ("updated by hand", "The script changes it without an optimizer, so no step was measured."),
    "frozen": ("frozen", "It is frozen, so it gets no gradient."),
    "no-gradient": ("no gradient", "No loss reaches it, so it gets no gradient."),
    "no-step": ("never stepped", "It gets gradients, but no optimizer applies them."),
}
"""The label, and why such a module may have no chart."""


def report_html(report: Report, overview: Overview, command: Sequence[str], root: Path) -> str:
    """The page, to be stored as UTF-8."""
    templates = _templates()
    style = templates.get_template("style.css").render()
    return templates.get_template("page.html").render(
        report=report,
        overview=overview,
        command=shlex.join(command),
        outcome=_OUTCOMES[report.outcome],
        limits=report.sandbox and LIMITS[report.sandbox],
        states=_STATES,
        rows=diagram_rows(overview),
        charts=charts(overview),
        root=root,
        place=partial(place_name, root=root),
        excerpt=partial(excerpt, sources=report.sources),
        diffs=diffs,
        wording=wording,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("autofix.fronts.report.html"),
        autoescape=True,
        finalize=_printed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(prose=_prose, lines=printable_lines, counted=_counted, breakable=_breakable)
    return templates


def _printed(value: object) -> object:
    """Autoescape leaves control codes and lone surrogates alone."""
    if isinstance(value, float):
        return f"{value:.4g}"
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """With what is in backticks set as code."""
    escaped = "<br>".join(map(escape, printable_lines(text)))
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escaped))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _breakable(name: str) -> Markup:
    """Wraps between a name's parts. It is never cut short: any part may be what tells two names apart."""
    return Markup("<wbr>").join(re.split(r"(?<=[._/(])", printable(re.sub(r"\n\s*", " ", name))))
