"""`carried-state`: made again each iteration, and read by the next with its graph still attached."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms.analysis import names

from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Variable
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import any_state, detaching
from autofix.repair.code import Place
from autofix.repair.context import Context

_ASSUMES = "the value should carry over to the next iteration, but its gradient history should not"


def option(context: Context, frontier: Frontier, reading: Reading | None) -> Option:
    carriers = carriers_of(context, frontier)
    culprit, name = keeper(context, frontier, carriers)
    finding = Finding(
        kind="carried-state",
        message=f"{name} carries the graph of one iteration into the next",
        detail=context.consequence(),
        culprit=culprit.span,
        culprit_note="keeps this iteration's graph",
        related=(*context.related("used", frontier.consumers[0].stack, "read again here"), *context.fails()),
    )
    question = question_about(name, culprit)
    if reading and reading.meaning == "constant-from-birth":
        answer = (
            "Carry its value over. It is only a statistic or a record: not even its own iteration trains through it."
        )
        return Option(finding, lambda: _from_birth(context, frontier, carriers), answer, question)
    answer = "Carry its value over, but train no earlier iteration through it."
    return Option(finding, lambda: _from_crossing(context, frontier), answer, question)


def question_about(name: str, place: Place) -> str:
    return f"What should the next iteration make of {name} ({place.where})?"


def is_handed_on(context: Context, frontier: Frontier) -> bool:
    """Whether it was made in the training loop, in a branch that this iteration has not taken."""
    made, failing = context.code.forked(frontier.producers[0].stack, context.fault.stack)
    return (
        bool(made.loops)
        and not made.source.contains(made.source.block(made.statement), failing.node)
        and (made.loops[0] in failing.loops[:1])
    )


def _from_birth(context: Context, frontier: Frontier, carriers: list[Variable]) -> Iterator[Candidate]:
    assumes = "no loss is meant to train through the value"
    yield from detaching.at_store(context, [each for each in carriers if each.path[1:]], assumes)
    yield from detaching.at_source(context, frontier.sources, frontier.holders(), assumes)


def _from_crossing(context: Context, frontier: Frontier) -> Iterator[Candidate]:
    if any_state.may_vary(context, frontier):
        context, frontier = any_state.of_either_type(context, frontier)
    carriers = carriers_of(context, frontier)
    local = [each for each in carriers if all(kind in ("name", "tuple", "list", "either") for kind, _ in each.path)]
    stores = detaching.stores(context, carriers)
    if stores and all(_only_hands_on(store, frontier) for store, _ in stores):
        yield from detaching.at_store(context, carriers, _ASSUMES)
    yield from any_state.by_own_helper(context, carriers, _ASSUMES)
    yield from detaching.at_update(context, local, _ASSUMES)
    made = list(dict.fromkeys(each.stack for each in carriers if each.stack)) or frontier.sources
    yield from detaching.at_source(context, made, carriers, _ASSUMES)
    yield from detaching.at_update(context, carriers, _ASSUMES)
    yield from detaching.at_store(context, carriers, _ASSUMES)
    yield from detaching.at_source(context, frontier.sources, frontier.holders(), _ASSUMES)
    yield from detaching.at_use(context, frontier, _ASSUMES)


def _only_hands_on(store: Place, frontier: Frontier) -> bool:
    """Whether a statement only puts a result away, and is no part of the forward that made it."""
    lines = {(frame.span.file, frame.span.line) for stack in frontier.sources for frame in stack}
    return not any((store.path, line) in lines for line in range(store.span.line, store.span.end_line + 1))


def carriers_of(context: Context, frontier: Frontier) -> list[Variable]:
    def carries(variable: Variable) -> bool:
        running = context.code.place(context.fault.stack[variable.depth])
        return any(detaching.is_carried(running, name) for name in detaching.shapes([variable]))

    if found := [each for each in frontier.holders() if carries(each)]:
        return found
    # Computed after the last backward call from that call's graph, as a running average is.
    later = frontier.graph.above(frontier.producers)
    return [each for each in context.variables("tensor") if each.node in later and carries(each)]


def keeper(context: Context, frontier: Frontier, carriers: list[Variable]) -> tuple[Place, str]:
    """The statement that keeps the graph, and the name that it keeps it under."""
    held = list(detaching.shapes(sorted(carriers, key=lambda each: len(each.path))))
    endings = {name.rsplit(".", 1)[-1] for name in held}
    stacks = [*(each.stack for each in carriers), *frontier.sources, *(node.stack for node in frontier.consumers)]
    for stack in dict.fromkeys(stacks):
        for place in map(context.code.place, stack):
            for name in sorted(names.writes(place.source, place.statement)):
                if name in held or ("." in name and name.rsplit(".", 1)[-1] in endings):
                    return place.at(place.statement), f"`{name}`"
    for store, depth in detaching.stores(context, carriers):
        if detaching.shapes(context.variables("tensor", depth=depth)).keys() & names.reads(store.source, store.node):
            return store, f"`{held[0].split('[')[0]}`"
    consumer = frontier.consumers[0]
    place = context.code.forked(consumer.stack, frontier.producers[0].stack)[0]
    return place.at(place.statement), f"`{held[0]}`" if held else place.subject
