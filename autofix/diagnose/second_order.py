"""`autograd.grad` without `create_graph=True`, whose result the loss goes on to use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names
from autofix_transforms.retain_graph import create_graph

from autofix.diagnose.alternatives import either
from autofix.diagnose.code import Place, candidate, lines
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.run import Backward

_ENDS_GRADIENT = ("sign", "detach", "item", "data", "numpy", "tolist")


def refine(evidence: Evidence, retaining: Diagnosis, freers: list[Backward]) -> Diagnosis:
    """Retaining would run, and leave the derivative a constant that trains nothing."""
    places = (evidence.code.backward_call(call.stack) for call in freers if not call.accumulates)
    calls = [place for place in places if place and _reaches_a_loss(place)]
    if not calls:
        return retaining
    finding = replace(
        retaining.finding,
        message="this derivative is used in a loss, but is computed without `create_graph=True`",
        detail="It is then a constant that trains nothing, and computing it frees the graph that the loss needs.",
        culprit=calls[0].span,
    )

    def candidates() -> Iterator[Candidate]:
        changes = [(each, create_graph(each.source, each.node)) for each in calls if isinstance(each.node, cst.Call)]
        yield candidate(
            f"add `create_graph=True` on {lines(calls)}", changes, "the loss is meant to train through the derivative"
        )

    default = Diagnosis(finding, Standard(evidence.plan, "open", since=-1), candidates)
    return either(default, retaining, ("the loss trains through the derivative", "the derivative is a constant"))


def _reaches_a_loss(call: Place) -> bool:
    """Whether its value gets to a backward call or out of the function, with no stop for the gradient on the way."""
    source, carrying = call.source, set[str]()
    for statement in source.simple_statements(call.scope):
        uses = [load for load in call.at(statement).loads() if names.touches([names.dotted(load.node) or ""], carrying)]
        uses += [call] if call.at(statement).holds(call) else []
        if any(not _is_stopped(use) for use in uses):
            is_later_call = call.at(statement).calls("backward", "grad") and not call.at(statement).holds(call)
            if isinstance(statement, cst.Return) or is_later_call:
                return True
            carrying |= names.writes(source, statement)
    return False


def _is_stopped(use: Place) -> bool:
    around = (
        getattr(each, "func", each) for each in use.source.ancestry(use.node) if isinstance(each, cst.BaseExpression)
    )
    return any(names.last_name(each) in _ENDS_GRADIENT for each in around)
