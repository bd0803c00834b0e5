"""`frozen-input` and `old-value`: made once, and meant as a constant."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms.make_leaf import make_leaf

from autofix.flow import ledger
from autofix.flow.evidence import NoEvidence
from autofix.flow.frontier import Frontier
from autofix.model.edit import Candidate, Option
from autofix.model.graph import fork_depth, trainers_below
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair import detaching
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context


def frozen(context: Context, frontier: Frontier) -> Option:
    made = _made(context, frontier)
    finding = _finding(
        context,
        frontier,
        "frozen-input",
        f"{made.subject} is a fixed input, but it still has the graph that computed it",
        "computed once, with a graph that this loss does not train",
    )
    return Option(finding, lambda: _candidates(context, frontier))


def old_value(context: Context, frontier: Frontier, reading: Reading) -> Option:
    made = _made(context, frontier)
    finding = _finding(
        context,
        frontier,
        "old-value",
        f"{made.subject} records what the model gave before the update, but gradients still flow into it",
        "computed once, as the value to compare with",
    )
    answer = f"No: {made.subject} is a constant, and keeps the value that it was given."
    if reading.meaning == "constant":
        answer = f"Not from this loss: here {made.subject} is a constant, though other losses train through it."
    return Option(finding, lambda: _candidates(context, frontier), answer, question(context, frontier, made))


def question(context: Context, frontier: Frontier, made: Place, name: str = "") -> str:
    parameters = context.leaf_names(node for node in frontier.region if node.is_leaf)
    return f"Should training reach {parameters} through {name or made.subject} ({made.where})?"


def _made(context: Context, frontier: Frontier) -> Place:
    if not frontier.sources:
        raise NoEvidence("the old value is made outside your own files")
    stack, held = frontier.sources[0], detaching.shapes(frontier.holders())
    places = [context.code.place(frame) for frame in stack[fork_depth(stack, context.fault.stack) :]]
    named = (each for each in places if any(detaching.shape_of(name, held) is not None for name in each.assigned))
    return next(named, places[0])


def _finding(context: Context, frontier: Frontier, kind: str, message: str, note: str) -> Finding:
    made = _made(context, frontier)
    related = (*context.related("used", frontier.consumers[0].stack, "used again here"), *context.fails())
    return Finding(kind, message, context.consequence(), made.at(made.statement).span, note, related)


def _candidates(context: Context, frontier: Frontier) -> Iterator[Candidate]:
    made = _made(context, frontier)
    subjects = [context.code.forked(stack, context.fault.stack)[0].subject for stack in frontier.sources[1:]]
    assumes = f"this loss is not meant to train anything through {listed([made.subject, *subjects])}"
    holders = frontier.holders()
    if any(not call.accumulates and call.index < context.call.index for call in context.run.backwards.values()):
        # `autograd.grad` may differentiate with respect to it, so it should go on requiring a gradient.
        places = [context.code.place(stack[-1]).value for stack in frontier.sources]
        changes = [(place, make_leaf(place.source, place.node, context.style)) for place in places]
        leaf = [candidate(f"make {made.subject} a leaf, on {made.where}", changes, assumes)]
    else:
        leaf = []
    yield from detaching.at_source(context, frontier.sources, holders, assumes)
    yield from leaf
    yield from detaching.at_store(context, holders, assumes)
    yield from detaching.at_use(context, frontier, assumes)


def is_anothers_output(context: Context, frontier: Frontier) -> bool:
    """Whether an earlier call from the same place has trained the network behind it, as peers train in turn."""
    earlier = [call for node in frontier.producers if (call := context.backward(node.visitor))]
    behind = trainers_below(frontier.producers)
    return any(call.stack == context.call.stack and ledger.users(context.survey, call) & behind for call in earlier)
