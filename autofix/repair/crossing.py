"""The words and the edits for each reading of a value that reaches the loss of a later iteration."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from autofix_transforms.analysis import forms
from autofix_transforms.make_leaf import make_leaf

from autofix.flow import ledger
from autofix.flow.conflict import Conflict
from autofix.flow.evidence import NoEvidence
from autofix.flow.history import is_read_again, piles_up
from autofix.model.edit import Candidate, Option
from autofix.model.graph import below, fork_depth, trainers_below
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair import early_step, shared_graph, within
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.holders import shapes
from autofix.repair.old_value import OldValue
from autofix.repair.operations import recompute_elsewhere as elsewhere
from autofix.repair.operations.cut import Stage, cut, cut_written
from autofix.repair.operations.cut_between import cut_between, of_any_type
from autofix.repair.operations.recompute import into_loop
from autofix.repair.operations.restart import restart, restart_by_name
from autofix.repair.operations.restart_at_source import restart_in_each_call
from autofix.repair.within import Maker, together


def option(context: Context, conflict: Conflict, reading: Reading) -> Option:
    assert conflict.frontier is not None
    if not conflict.frontier.sources:
        raise NoEvidence("the old value is made outside your own files")
    value = Crossing(context, conflict.frontier, reading)
    if reading.meaning == "as-written":
        found = together(value.unchanged())
        return replace(found, answer=within.as_written(context, conflict) or found.answer)
    if reading.meaning == "apart":
        return within.apart(context, conflict, reading, [value.untrained])
    if reading.meaning == "restarts":
        return value.restarted()
    if reading.meaning == "restarts-each-call":
        return value.restarted_in_each_call()
    if reading.meaning in ("follows", "redrawn"):
        is_early = elsewhere.memo(value.piece) is None and (value.is_remade or value.is_gathered)
        return together([value.redone, value.hoisted][:: 1 if is_early else -1])
    return value.carried() if value.is_remade or value.is_handed_on else value.old_value()


def old_input(context: Context, conflict: Conflict, reading: Reading) -> Option:
    assert conflict.frontier is not None
    found = Crossing(context, replace(conflict.frontier, boundary=context.call.time - 1), reading).hoisted()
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


class Crossing(OldValue):
    def _finding(self, kind: str, message: str, culprit: Place, note: str) -> Finding:
        context = self.context
        related = (*context.related("used", self.frontier.consumers[0].stack, "used again here"), *context.fails())
        return Finding(kind, message, context.consequence(), culprit.span, note, related)

    @property
    def _next_iteration(self) -> str:
        return f"What should the next iteration make of {self.keeper[1]} ({self.keeper[0].where})?"

    def _reach(self, made: Place) -> str:
        parameters = self.context.leaf_names(node for node in self.frontier.region if node.is_leaf)
        return f"Should training reach {parameters} through {made.subject} ({made.where})?"

    def carried(self) -> Option:
        culprit, name = self.keeper
        message = f"{name} carries the graph of one iteration into the next"
        finding = self._finding("carried-state", message, culprit, "keeps this iteration's graph")
        cutting = partial(cut, self.context, self.frontier, self.reading.plan)
        if self.reading.meaning == "constant-from-birth":
            edits = partial(cutting, ("stored", "made", "used"), "no loss is meant to train through the value")
            answer = "It is only a statistic or a record: not even its own iteration trains through it."
            return Option(finding, edits, f"Carry its value over. {answer}", self._next_iteration)

        answer = "Carry its value over, but train no earlier iteration through it."
        if any(not cut.past for cut in self.reading.plan.cuts) and is_read_again(self.frontier):
            answer = "Keep its values, and let this loss train nothing through them."
        return Option(finding, self._detachments, answer, self._next_iteration)

    def _detachments(self) -> Iterator[Candidate]:
        context, frontier = self.context, self.frontier
        assumes = "the value should carry over to the next iteration, but its gradient history should not"
        cutting = partial(cut, context, frontier, self.reading.plan)
        anywhere: tuple[Stage, ...] = ("stored", "made", "used")
        varying = of_any_type(context, frontier, self.carriers)
        computing = [event for store in self.stores for event in store.keeper.with_callees() if event.made]
        is_in_forward = any(event.time <= frontier.boundary for event in computing)
        yield from cut_written(context, [store.keeper for store in self.stores], assumes)
        # A statement that only puts the value away, or that comes after the update, is the place to detach it.
        if self.stores and not is_in_forward and not (varying and any(shapes(self.carriers).values())):
            yield from islice(cutting(anywhere if computing else ("stored",), assumes), 1)
        if not (self.accumulates and any(store.is_filled for store in self.stores)):
            yield from cut_between(context, varying or self.carriers, assumes)
        yield from cutting(anywhere, assumes)
        yield from cut_between(context, self.carriers, assumes)

    def _restarts(self, assumes: str) -> Iterator[Candidate]:
        if self.context.flow:
            return restart(self.context, self.stores, assumes)
        return restart_by_name(self.context, self.carriers, assumes)

    def restarted(self) -> Option:
        culprit, name = self.keeper
        if self.accumulates:
            growing = (store.read.event for store in self.stores if store.read.name in store.read.event.binds)
            grower = next(map(self.context.place_of, growing), culprit)
            return within.accumulator(self.context, grower, name, self._restarts, self._next_iteration)
        edits = partial(self._restarts, "the batches are independent, so each starts from a fresh state")
        return Option(
            self.carried().finding, edits, "Start it afresh: the batches are independent.", self._next_iteration
        )

    def restarted_in_each_call(self) -> Option:
        call = f"each call of `{self.stores[0].keeper.stack[-1].function}`"
        edits = partial(restart_in_each_call, self.context, self.stores, f"{call} is independent of the one before")
        return Option(self.carried().finding, edits, f"Start it afresh in {call}.", self._next_iteration)

    def _constants(self) -> Iterator[Candidate]:
        context, made = self.context, self.made
        assumes = f"this loss is not meant to train anything through {made.subject}"
        yield from cut(context, self.frontier, self.reading.plan, ("made", "stored", "used"), assumes)
        if any(not call.accumulates and call.index <= context.call.index for call in context.run.backwards.values()):
            # `autograd.grad` may differentiate with respect to it, so it should go on requiring a gradient.
            places = [context.code.place(stack[-1]).value for stack in self.frontier.sources]
            changes = [(place, make_leaf(place.source, place.node, context.style)) for place in places]
            yield candidate(f"make {made.subject} a leaf, on {made.where}", changes, assumes)

    def old_value(self) -> Option:
        made = self.made
        message = f"{made.subject} records what the model gave before the update, but gradients still flow into it"
        finding = self._finding("old-value", message, made.whole, "computed once, as the value to compare with")
        answer = f"No: {made.subject} is a constant, and keeps the value that it was given."
        if self.reading.meaning == "constant":
            answer = f"Not from this loss: here {made.subject} is a constant, though other losses train through it."
        return Option(finding, self._constants, answer, self._reach(made))

    def untrained(self) -> Option:
        """No step takes this loss's gradient from behind the value."""
        context, producers = self.context, self.frontier.producers
        if self.is_remade:
            return self.carried()
        earlier = [call for node in producers if (call := context.backward(node.last_backward))]
        peers = (call for call in earlier if call.stack == context.call.stack)
        if any(ledger.users(context.survey, call) & trainers_below(producers) for call in peers):
            return shared_graph.missing_detach(context, self.frontier, self.reading.plan)
        message = f"{self.made.subject} is a fixed input, but it still has the graph that computed it"
        note = "computed once, with a graph that this loss does not train"
        return Option(self._finding("frozen-input", message, self.made.whole, note), self._constants)

    def _recomputed(self, assumes: str) -> Iterator[Candidate]:
        piece = self.piece
        # Computing the latest version again would leave the older ones as they are.
        if (piece.is_random or not piece.redraws) and not (self.is_remade and piles_up(self.frontier)):
            yield from elsewhere.at_every_call(piece, assumes)
            yield from elsewhere.in_its_class(piece, assumes)
            if self.is_taken_in_turn:  # one entry is cheaper to compute than the whole list
                yield from elsewhere.where_it_is_read(piece, assumes)
            yield from into_loop(piece, self.frontier.sources[0], assumes)
            yield from elsewhere.where_it_is_read(piece, assumes)

    def hoisted(self) -> Option:
        context, first = self.context, self.frontier.sources[0]
        memo, methods = elsewhere.memo(self.piece), elsewhere.storing_methods(self.piece)
        frame = methods[0][0][methods[0][1]] if methods else first[fork_depth(first, context.fault.stack)]
        outermost = context.code.place(frame)
        is_telling = methods or forms.is_assignment(outermost.statement)
        made, in_init = (
            memo or (outermost if is_telling else self.made),
            not memo and bool(methods) and frame.function == "__init__",
        )
        behind = below(node for node in self.frontier.producers if node.stack == first)
        parameters = context.leaf_names(node for node in behind if node.is_leaf)
        is_trained = any(node.trainers for node in self.frontier.region)
        finding = self._finding(
            "derived-in-init" if in_init else "hoisted",
            f"{made.subject} is computed once from {parameters}, "
            + ("which training then changes" if is_trained else "but every iteration needs its graph"),
            made.at(forms.value_of(made.statement) or made.node),
            "computed once, " + ("in `__init__`" if in_init else "then remembered" if memo else "before the loop"),
        )
        draws = ", and draw its random numbers anew" * self.piece.redraws
        answer = f"Yes: compute {made.subject} again for every step{draws}."
        return Option(
            finding, partial(self._recomputed, f"{made.subject} should follow {parameters}"), answer, self._reach(made)
        )

    def redone(self) -> Option:
        """A value that one iteration computes for the next, ahead of its own step."""
        found = early_step.new_weights(self.context, self.frontier.troubled)
        draws = ", and new random numbers" * self.piece.redraws
        again = f"compute {self.keeper[1]} again from its inputs"
        answer = f"Train through it: {again}, with the weights from after the step{draws}."

        def candidates() -> Iterator[Candidate]:
            if self.piece.is_random or not self.piece.redraws:
                # Redoing the latest forward would leave the older ones as they are.
                yield from () if piles_up(self.frontier) or self.is_gathered else found.candidates()
                yield from elsewhere.where_it_is_read(self.piece, early_step.NEW_WEIGHTS) if self.is_gathered else ()

        return Option(found.finding, candidates, answer, self._next_iteration)

    def unchanged(self) -> list[Maker]:
        """Many edits can leave every update as it is. The first of these says best what is wrong."""
        context, call = self.context, self.context.call
        keeping = partial(shared_graph.retaining, context)
        delaying = partial(early_step.old_weights, context, self.frontier.troubled, self.reading)
        if not context.survey.counts:  # the script reads the gradients itself
            return [keeping, self.hoisted]
        if not call.accumulates and call.retains:  # a derivative is taken through it
            return [self.hoisted, self.untrained]
        if not trainers_below(self.frontier.producers) & ledger.users(context.survey, call):
            return [self.untrained, delaying, self.hoisted]
        is_remembered = elsewhere.memo(self.piece) or elsewhere.storing_methods(self.piece)
        return [self.hoisted, keeping] if is_remembered else [keeping, delaying, self.hoisted]
