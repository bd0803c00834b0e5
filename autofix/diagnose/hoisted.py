"""`hoisted` and `derived-in-init`: computed once from parameters that go on being trained."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst
from autofix_transforms.analysis import names
from autofix_transforms.drop_memo import drop_memo
from autofix_transforms.move_into_loop import move_into_loop
from autofix_transforms.recompute import as_property, into_method

from autofix.diagnose import carried
from autofix.diagnose.code import NoEvidence, Place, candidate, lines
from autofix.diagnose.evidence import Evidence
from autofix.diagnose.frontier import Frontier
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Stack, below, fork_depth, trainers_below
from autofix.records.report import Finding


def diagnose(evidence: Evidence, frontier: Frontier) -> Diagnosis:
    if not frontier.sources:
        raise NoEvidence("the old value is made outside your own files")
    first = frontier.sources[0]
    memo, method = frontier.memo(first), storing_method(evidence, first)
    made = evidence.code.place(
        first[next(d for d in (memo, method, fork_depth(first, evidence.fault.stack)) if d is not None)]
    )
    behind = below(node for node in frontier.producers if node.stack == first)
    parameters = evidence.leaf_names(node for node in behind if node.is_leaf)
    in_init = memo is None and method is not None and first[method].function == "__init__"
    is_trained = any(node.trainers for node in frontier.region)
    finding = Finding(
        kind="derived-in-init" if in_init else "hoisted",
        message=f"{made.subject} is computed once from {parameters}, "
        + ("which training then changes" if is_trained else "but every iteration needs its graph"),
        detail=carried.consequence(evidence),
        culprit=made.at(getattr(made.statement, "value", None) or made.node).span,
        culprit_note="computed once, "
        + ("in `__init__`" if in_init else "before the loop" if memo is None else "then remembered"),
        related=(*evidence.related("used", frontier.consumers[0].stack, "used again here"), *evidence.fails()),
    )
    assumes = f"{made.subject} should follow {parameters}"

    def candidates() -> Iterator[Candidate]:
        if memo is not None:
            yield candidate(
                f"compute {made.subject} at every call", [(made, drop_memo(made.source, made.node))], assumes
            )
        elif method is not None:
            yield from _recomputed(evidence, frontier, first, method, assumes)
        yield from _moved(evidence, frontier, first, assumes)

    # A reader that detaches the value sees it go stale before any backward call does.
    made_at, trainers = frontier.producers[0].time, trainers_below(frontier.producers)
    steps = (each.backwards for each in evidence.run.updates if each.time >= made_at and each.optimizer in trainers)
    since = min(evidence.fault.backward, next(steps, evidence.fault.backward))
    return Diagnosis(finding, Standard(evidence.plan, "recomputed", since=since), candidates)


def storing_method(evidence: Evidence, stack: Stack) -> int | None:
    """The depth of a method that has returned since it stored the value on `self`."""
    for depth in reversed(range(fork_depth(stack, evidence.fault.stack) + 1, len(stack))):
        place = evidence.code.place(stack[depth])
        stores = any(name.startswith("self.") for name in names.writes(place.source, place.statement))
        if stores or stack[depth].function == "__init__":
            return depth
    return None


def _chain(evidence: Evidence, frontier: Frontier, first: Stack, depth: int) -> list[Place]:
    """In one function call, the places that made the nodes on the way from the leaves to the old value."""
    on_the_way = frontier.graph.above(node for node in frontier.region if node.is_leaf) & frontier.region
    stacks = {node.stack for node in on_the_way if len(node.stack) > depth and node.stack[:depth] == first[:depth]}
    places = [evidence.code.place(stack[depth]) for stack in stacks]
    home = evidence.code.place(first[depth])
    return sorted((place for place in places if place.scope is home.scope), key=lambda place: place.line) or [home]


def _recomputed(evidence: Evidence, frontier: Frontier, first: Stack, depth: int, assumes: str) -> Iterator[Candidate]:
    chain = _chain(evidence, frontier, first, depth)
    made, nodes = evidence.code.place(first[depth]), [place.node for place in chain]
    yield candidate(f"make {made.subject} a property", [(made, as_property(made.source, nodes))], assumes)
    owner = next((each for each in made.source.ancestry(made.node) if isinstance(each, cst.ClassDef)), None)
    uses = (evidence.code.place(frame) for frame in frontier.consumers[0].stack)
    for use in (each for each in uses if owner and made.at(owner).holds(each)):
        title = f"compute {made.subject} afresh before line {use.line}"
        yield candidate(title, [(made, into_method(made.source, nodes, use.node))], assumes)


def _moved(evidence: Evidence, frontier: Frontier, first: Stack, assumes: str) -> Iterator[Candidate]:
    failing = evidence.fault.stack
    top = fork_depth(first, failing)
    chain = _chain(evidence, frontier, first, top)
    made, entry = chain[0], evidence.code.place(failing[top])
    if made.scope is not entry.scope:
        return
    if any(names.random_draws(made.source, each.statement) for each in chain):
        assumes += ", and that its random numbers are drawn once, as now"
    for depth in reversed(range(top, len(failing))):
        running = evidence.code.place(failing[depth])
        stacks = [node.stack for node in frontier.consumers if node.stack[:depth] == failing[:depth]]
        uses = [evidence.code.place(stack[depth]) for stack in dict.fromkeys(stacks) if len(stack) > depth]
        uses = [each for each in uses if each not in chain] or [running]  # the loss itself may be what is hoisted
        for loop in running.loops if running.source is made.source else []:
            if running.at(loop).holds(made) or not all(map(running.at(loop).holds, uses)):
                continue
            nodes, way_in = [each.node for each in chain], loop if depth == top else entry.node
            for before in ([each.node for each in uses], made.source.body(loop.body)):
                rewrite = move_into_loop(made.source, nodes, loop, before, way_in)
                yield candidate(f"move {lines(chain)} into the loop", [(made, rewrite)], assumes)
    for depth in reversed(range(top + 1, len(failing))):  # a closure, which its optimizer calls in a loop of its own
        running = evidence.code.place(failing[depth])
        function = running.scope
        if running.source is made.source and isinstance(function, cst.FunctionDef):
            rewrite = move_into_loop(made.source, [each.node for each in chain], function, [running.node], entry.node)
            yield candidate(f"compute {lines(chain)} in `{function.name.value}`", [(made, rewrite)], assumes)
