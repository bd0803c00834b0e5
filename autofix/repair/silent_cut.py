"""`cut-term` and `cut-graph`: a term or a network gets no gradient, while the rest of the loss trains on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from autofix.flow.evidence import NoEvidence
from autofix.flow.losing import End
from autofix.flow.silent_cuts import dropped_result, silent_ends
from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations import reconnect


def ends_of(context: Context) -> list[End]:
    return silent_ends(context.flow, context.run, context.fault, partial(reconnect.is_rewrap, context))


def option(context: Context, reading: Reading) -> Option:
    ends, fault = ends_of(context), context.fault
    if not ends and fault.weights and (result := dropped_result(context.flow)):
        return _dropped(context, reading, context.place_of(result))
    if not ends:
        raise NoEvidence("a second run did not show where the gradient ends")
    culprit, value = reconnect.culprit_of(context, ends[-1]), context.place_of(ends[-1].use)
    if fault.symptom == "constant-term":
        kind, message = "cut-term", "a term of the loss is a constant: it shows in the value, and trains nothing"
        related = context.related("used", fault.suspects[-1], "adds it to the loss")
    else:
        starved = context.weight_names(fault.weights) if fault.weights else "the network that it is computed from"
        kind, message = "cut-graph", f"no gradient goes through {value.quote} to {starved}"
        related = context.related("used", fault.call.stack if fault.call else (), "the loss depends on it")
    finding = Finding(
        kind, message, reconnect.cause_of(context, ends[-1]), culprit.span, "the graph ends here", related
    )

    def candidates() -> Iterator[Candidate]:
        assumes = f"the loss is meant to train through {value.quote}"
        # Of several constants in one term, a target stays one.
        for chosen in [ends[-1:], ends, *([end] for end in ends[-2::-1])]:
            same = [end for end in ends if any(end.use.span == other.use.span for other in chosen)]
            if changes := reconnect.changes(context, same):
                found = candidate(f"keep the graph on {lines(place for place, _ in changes)}", changes, assumes)
                blamed = reconnect.culprit_of(context, chosen[-1]).span
                yield replace(
                    found, finding=replace(finding, culprit=blamed, detail=reconnect.cause_of(context, chosen[-1]))
                )

    question = f"Should the loss train through {value.quote} ({value.where})?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "No: it is a constant on purpose.", question)
    return Option(finding, candidates, "Yes: the gradient should flow there.", question)


def _dropped(context: Context, reading: Reading, result: Place) -> Option:
    finding = Finding(
        kind="cut-graph",
        message=f"{context.weight_names(context.fault.weights)} runs and gets no gradient",
        detail=f"Nothing reads the result of {result.quote}, so the loss does not depend on it.",
        culprit=result.span,
        culprit_note="is thrown away",
        advice="Hand that result to the next layer or, if it is not needed, delete the call.",
    )
    question = f"Should the result of {result.quote} be used?"
    return (
        context.as_meant(finding, "No.", question)
        if reading.meaning == "meant"
        else Option(finding, tuple, "Yes.", question)
    )


def flat(context: Context, reading: Reading) -> Option:
    weights = context.fault.weights
    place = context.place(weights[0].ends_at)
    finding = Finding(
        kind="cut-graph",
        message=f"the gradient of {context.weight_names(weights)} is always zero",
        detail=f"Every path to the loss goes through {place.quote}, whose slope is zero.",
        culprit=place.span,
        culprit_note="is flat",
        advice="Use a smooth function there, or pass the gradient straight through: `x + (f(x) - x).detach()`.",
    )
    return Option(finding)
