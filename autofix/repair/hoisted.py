"""`hoisted` and `derived-in-init`: computed once from parameters that go on being trained."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import libcst as cst
from autofix_transforms.analysis import names
from autofix_transforms.draws import Calls
from autofix_transforms.drop_memo import drop_memo, memo_of
from autofix_transforms.move_into_loop import move_into_loop
from autofix_transforms.recompute import as_property, into_method

from autofix.flow.conflict import Conflict
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, below, fork_depth
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import constant, shared_graph
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context

_MOST_GUESSES = 4


def option(context: Context, frontier: Frontier, reading: Reading) -> Option:
    if not frontier.sources:
        raise NoEvidence("the old value is made outside your own files")
    first = frontier.sources[0]
    memo, method = memo_depth(context, frontier), storing_method(context, first)
    made = context.code.place(
        first[next(d for d in (memo, method, fork_depth(first, context.fault.stack)) if d is not None)]
    )
    behind = below(node for node in frontier.producers if node.stack == first)
    parameters = context.leaf_names(node for node in behind if node.is_leaf)
    in_init = memo is None and method is not None and first[method].function == "__init__"
    is_trained = any(node.trainers for node in frontier.region)
    finding = Finding(
        kind="derived-in-init" if in_init else "hoisted",
        message=f"{made.subject} is computed once from {parameters}, "
        + ("which training then changes" if is_trained else "but every iteration needs its graph"),
        detail=context.consequence(),
        culprit=made.at(getattr(made.statement, "value", None) or made.node).span,
        culprit_note="computed once, "
        + ("in `__init__`" if in_init else "before the loop" if memo is None else "then remembered"),
        related=(*context.related("used", frontier.consumers[0].stack, "used again here"), *context.fails()),
    )
    assumes = f"{made.subject} should follow {parameters}"
    redraws = reading.meaning == "redrawn"

    def candidates() -> Iterator[Candidate]:
        if memo is not None:
            yield candidate(
                f"compute {made.subject} at every call", [(made, drop_memo(made.source, made.node))], assumes
            )
        elif method is not None:
            yield from _recomputed(context, frontier, first, method, assumes, redraws)
        yield from _moved(context, frontier, first, assumes, redraws)

    answer = f"Yes: compute {made.subject} again for every step{', and draw its random numbers anew' * redraws}."
    return Option(finding, candidates, answer, constant.question(context, frontier, made))


def old_input(context: Context, conflict: Conflict, reading: Reading) -> Option:
    assert conflict.frontier is not None
    found = option(context, conflict.frontier, reading)
    made = context.code.place(conflict.frontier.sources[0][-1])
    finding = replace(
        found.finding,
        message=f"{made.subject} was computed from an earlier input, and is used again for a new one",
        detail="The gradient through it would go to the earlier input, and the new one would get none of it.",
    )
    question = f"Should the new input get a gradient through {made.subject} ({made.where})?"
    if reading.meaning == "follows":
        return Option(finding, found.candidates, f"Yes: compute {made.subject} again for each input.", question)
    unchanged = Candidate("leave it as it is", {}, f"{made.subject} belongs to the earlier input")
    edits = shared_graph.retaining(context).candidates if context.fault.message else lambda: [unchanged]
    return Option(finding, edits, f"No: {made.subject} belongs to the earlier input.", question)


def memo_depth(context: Context, frontier: Frontier) -> int | None:
    """The depth of the frame that memoises the old value."""
    stack = next(iter(frontier.sources), ())
    depths = [depth for depth, place in enumerate(map(context.code.place, stack)) if memo_of(place.source, place.node)]
    return max((depth for depth in depths if depth >= fork_depth(stack, context.fault.stack)), default=None)


def is_remembered(context: Context, frontier: Frontier) -> bool:
    return memo_depth(context, frontier) is not None or any(storing_method(context, each) for each in frontier.sources)


def _draws_to_keep(chain: list[Place], redraws: bool) -> list[Calls]:
    """Guesses at the calls that draw random numbers, which then stay behind. The runs show which is right."""
    if redraws:
        return [()]
    source, statements = chain[0].source, list(dict.fromkeys(place.statement for place in chain))
    calls = (call for statement in statements for call in source.find(statement, cst.Call))
    # A call that made a node of the graph cannot stay behind.
    others = [call for call in calls if not any(source.contains(call, place.node) for place in chain)]
    return [None, (), *([call] for call in others[:_MOST_GUESSES])]


def storing_method(context: Context, stack: Stack) -> int | None:
    """The depth of a method that has returned since it stored the value on `self`."""
    for depth in reversed(range(fork_depth(stack, context.fault.stack) + 1, len(stack))):
        place = context.code.place(stack[depth])
        stores = any(name.startswith("self.") for name in names.writes(place.source, place.statement))
        if stores or stack[depth].function == "__init__":
            return depth
    return None


def _chain(context: Context, frontier: Frontier, first: Stack, depth: int) -> list[Place]:
    """In one function call, the places that made the nodes on the way from the leaves to the old value."""
    on_the_way = frontier.graph.above(node for node in frontier.region if node.is_leaf) & frontier.region
    stacks = {node.stack for node in on_the_way if len(node.stack) > depth and node.stack[:depth] == first[:depth]}
    places = [context.code.place(stack[depth]) for stack in stacks]
    home = context.code.place(first[depth])
    return sorted((place for place in places if place.scope is home.scope), key=lambda place: place.line) or [home]


def _recomputed(
    context: Context, frontier: Frontier, first: Stack, depth: int, assumes: str, redraws: bool
) -> Iterator[Candidate]:
    chain = _chain(context, frontier, first, depth)
    made, nodes = context.code.place(first[depth]), [place.node for place in chain]
    choices = _draws_to_keep(chain, redraws)
    for draws in choices:
        yield candidate(f"make {made.subject} a property", [(made, as_property(made.source, nodes, draws))], assumes)
    owner = next((each for each in made.source.ancestry(made.node) if isinstance(each, cst.ClassDef)), None)
    uses = (context.code.place(frame) for frame in frontier.consumers[0].stack)
    for use in (each for each in uses if owner and made.at(owner).holds(each)):
        title = f"compute {made.subject} afresh before {use.where}"
        for draws in choices:
            yield candidate(title, [(made, into_method(made.source, nodes, use.node, draws))], assumes)


def _moved(context: Context, frontier: Frontier, first: Stack, assumes: str, redraws: bool) -> Iterator[Candidate]:
    for draws in _draws_to_keep(_chain(context, frontier, first, fork_depth(first, context.fault.stack)), redraws):
        yield from _moved_without(context, frontier, first, assumes, draws)


def _moved_without(
    context: Context, frontier: Frontier, first: Stack, assumes: str, draws: Calls
) -> Iterator[Candidate]:
    failing = context.fault.stack
    top = fork_depth(first, failing)
    chain = _chain(context, frontier, first, top)
    made, entry = chain[0], context.code.place(failing[top])
    if made.scope is not entry.scope:
        return
    for depth in reversed(range(top, len(failing))):
        running = context.code.place(failing[depth])
        stacks = [node.stack for node in frontier.consumers if node.stack[:depth] == failing[:depth]]
        uses = [context.code.place(stack[depth]) for stack in dict.fromkeys(stacks) if len(stack) > depth]
        uses = [each for each in uses if each not in chain] or [running]  # the loss itself may be what is hoisted
        for loop in running.loops if running.source is made.source else []:
            if running.at(loop).holds(made) or not all(map(running.at(loop).holds, uses)):
                continue
            nodes, way_in = [each.node for each in chain], loop if depth == top else entry.node
            for before in ([each.node for each in uses], made.source.body(loop.body)):
                rewrite = move_into_loop(made.source, nodes, loop, before, way_in, draws)
                yield candidate(f"move {lines(chain)} into the loop", [(made, rewrite)], assumes)
    for depth in reversed(range(top + 1, len(failing))):  # a closure, which its optimizer calls in a loop of its own
        running = context.code.place(failing[depth])
        function = running.scope
        if running.source is made.source and isinstance(function, cst.FunctionDef):
            rewrite = move_into_loop(
                made.source, [each.node for each in chain], function, [running.node], entry.node, draws
            )
            yield candidate(f"compute {lines(chain)} in `{function.name.value}`", [(made, rewrite)], assumes)
