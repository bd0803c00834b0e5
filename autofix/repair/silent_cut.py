"""`cut-term` and `cut-graph`: a term or a network gets no gradient, while the rest of the loss trains on."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from autofix_transforms.keep_graph import reparameterise

from autofix.flow.evidence import NoEvidence
from autofix.flow.idle_layers import doubled_twin, dropped_result
from autofix.flow.losing import End
from autofix.flow.silent_cuts import silent_ends
from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair.code import candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations import reconnect


def ends_of(context: Context) -> list[End]:
    return silent_ends(context.flow, context.run, context.fault, partial(reconnect.is_rewrap, context))


def option(context: Context, reading: Reading) -> Option:
    ends, fault = ends_of(context), context.fault
    if not ends and fault.weights and (idle := _dropped(context) or _passed_over(context)):
        question = f"Should {context.weight_names(fault.weights)} be part of the loss?"
        return (
            context.as_meant(idle, "No.", question)
            if reading.meaning == "meant"
            else Option(idle, tuple, "Yes.", question)
        )
    if not ends:
        raise NoEvidence("a second run did not show where the gradient ends")
    own = [end for end in ends if reading.escape and end.use.span == reading.escape[0].span] or ends[-1:]
    culprit, value = reconnect.culprit_of(context, own[-1]), context.place_of(own[-1].use)
    if fault.symptom == "constant-term":
        kind, message = "cut-term", "a term of the loss is a constant: it shows in the value, and trains nothing"
        related = context.related("used", fault.suspects[-1], "adds it to the loss")
    elif fault.symptom == "constant-derivative":
        kind, message = "cut-term", "a derivative in the loss is a constant, so the network is not trained through it"
        related = context.related("used", fault.stack, "the loss depends on it")
    else:
        starved = context.weight_names(fault.weights) if fault.weights else "the network that it is computed from"
        kind, message = "cut-graph", f"no gradient goes through {value.quote} to {starved}"
        related = context.related("used", fault.call.stack if fault.call else (), "the loss depends on it")
    finding = Finding(kind, message, reconnect.cause_of(context, own[-1]), culprit.span, "the graph ends here", related)

    def candidates() -> Iterator[Candidate]:
        assumes = f"the loss is meant to train through {value.quote}"
        # One cut may lie behind another.
        for chosen in [own, [*own, *(end for end in ends if not end.is_a_stop)]]:
            changes = reconnect.changes(context, chosen)
            yield candidate(f"keep the graph on {lines(place for place, _ in changes)}", changes, assumes)

    question = f"Should the loss train through {value.quote} ({value.where})?"
    if len({end.use.span for end in ends}) > 1:
        every = lines(context.place_of(end.use) for end in ends)
        question = f"Values lose their graph on {every}. Should the loss train through one?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "No: it is a constant on purpose.", question)
    return Option(finding, candidates, f"Yes, through {value.quote}.", question)


def _dropped(context: Context) -> Finding | None:
    result = dropped_result(context.flow)
    if result is None:
        return None
    return Finding(
        kind="cut-graph",
        message=f"no gradient reaches {context.weight_names(context.fault.weights)}",
        detail=f"Nothing reads the result of {context.place_of(result).quote}, so the loss does not depend on it.",
        culprit=result.span,
        culprit_note="is thrown away",
        advice="Hand that result to the next layer or, if it is not needed, delete the call.",
    )


def _passed_over(context: Context) -> Finding | None:
    found, idle = doubled_twin(context.flow, context.run, context.fault), context.fault.weights
    return found and Finding(
        kind="cut-graph",
        message=f"no loss is computed from {context.weight_names(idle)}",
        detail=f"The sibling `{found[0].name}` has the same shape, and is used twice.",
        culprit=found[1][-1].span,
        culprit_note="the second use",
        related=context.related("made", idle[0].stack, "is never used"),
        advice="Use the idle one there or, if the weights are meant to be shared, delete it.",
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


def flat_draw(context: Context, reading: Reading) -> Option:
    place = context.place(context.fault.suspects[0]).value
    finding = Finding(
        kind="cut-graph",
        message=f"no gradient goes through {place.quote} to its mean and its deviation",
        detail="Autograd gives such a draw a slope of zero, so the network that reads it trains nothing before it.",
        culprit=place.span,
        culprit_note="is flat",
        advice="Draw `mean + deviation * torch.randn_like(mean)`.",
    )
    question = f"Should the loss train through {place.quote} ({place.where})?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "No: it is a constant on purpose.", question)
    changes = [(place, reparameterise(place.source, place.node))]
    edit = candidate(
        f"scale and shift the noise on {place.where}", changes, "the loss is meant to train through the draw"
    )
    return Option(finding, lambda: [edit], "Yes, as in the reparameterisation trick.", question)
