"""`non-leaf`: an optimizer is handed a computed tensor."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.make_leaf import flag_last, make_leaf

from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, fork_depth, trainers_below
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context


def option(context: Context, reading: Reading) -> Option:
    stacks = [stack for stack in dict.fromkeys(context.fault.suspects) if stack]
    if not stacks:
        raise NoEvidence("the tensor is made outside your own files")
    made = [_whole_value(context, stack) for stack in stacks]
    subjects = listed(place.subject for place in made)
    finding = Finding(
        kind="non-leaf",
        message=f"the optimizer is handed {subjects}, the result of a computation",
        detail="An optimizer can only train a tensor that was created directly, not one that is derived from another.",
        culprit=made[0].span,
        culprit_note="computed from a tensor that requires a gradient",
        related=context.fails(),
    )

    def candidates() -> Iterator[Candidate]:
        if trainers_below(context.fault.graph.roots):  # its parent is trained too, and would be cut off
            return
        assumes = f"the computation only sets the starting value of {subjects}"
        plain = [(place, flag_last(place.source, place.node)) for place in (place.value for place in made)]
        if all(isinstance(rewrite, list) for _, rewrite in plain):
            yield candidate(f"let {subjects} require a gradient last, on {lines(made)}", plain, assumes)
        for places in (made, [context.code.place(stack[-1]) for stack in stacks]):
            values = [place.value for place in places]
            changes = [(value, make_leaf(value.source, value.node, context.style)) for value in values]
            yield candidate(f"make {subjects} a leaf, on {lines(places)}", changes, assumes)

    question = f"Should {subjects} stay within the range of {made[0].quote} while it is trained?"
    if reading.meaning == "source-leaf":
        answer = "Yes: train the tensor that it is computed from, and compute it again for every step."
        return Option(finding, lambda: _optimising_source(context, made[0]), answer, question)
    return Option(finding, candidates, "No: that only sets its starting value.", question)


def _optimising_source(context: Context, made: Place) -> Iterator[Candidate]:
    graph, call = context.fault.graph, context.code.place(context.fault.stack[-1])
    sources = [variable for variable in context.variables("leaf", depth=len(context.fault.stack) - 1) if variable.node]
    handed = [load for load in call.loads() if names.dotted(load.node) in made.assigned]
    if len(graph.roots) == 1 and len({source.node for source in sources}) == 1 and handed:
        changes = [(load, edits.replace(load.source, load.node, sources[0].text)) for load in handed]
        assumes = f"{made.subject} must stay within the range of {made.quote}"
        yield candidate(f"optimise `{sources[0].text}`", changes, assumes)


def _whole_value(context: Context, stack: Stack) -> Place:
    """The outermost expression that is the tensor itself, so that a helper with other callers stays as it is."""
    holders = {variable.text for variable in context.variables("tensor") if variable.stack == stack}
    places = map(context.code.place, stack[fork_depth(stack, context.fault.stack) :])
    whole = (
        place
        for place in places
        if getattr(place.statement, "value", None) is place.node and holders & set(place.assigned)
    )
    return next(whole, context.code.place(stack[-1]))
