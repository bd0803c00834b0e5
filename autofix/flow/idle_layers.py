"""Tells a layer that is idle by a slip from an unused head."""

from __future__ import annotations

import itertools
from collections import defaultdict

from autofix.flow.dataflow import Dataflow
from autofix.flow.silent_cuts import runs
from autofix.model.flow import Use
from autofix.model.graph import Graph, Stack, fork_depth
from autofix.model.run import Fault, Run
from autofix.model.tally import Weight
from autofix.model.training import MARKED


def dropped_result(flow: Dataflow) -> Use | None:
    """A call of a marked module whose result nothing ever reads."""
    readers = defaultdict(set)
    for use in flow.uses:
        readers[use.value.identity].add(use.event)
    results = [use for use in flow.uses if not use.around and use.value.nodes and use.value.kind == "tensor"]
    results = [use for use in results if any(runs(part, {MARKED}) for part in use.with_parts())]
    # The last iteration that was tapped may end before its reader.
    unread = [use for use in results if len(readers[use.value.identity]) == 1 and not use.event.stores]
    repeated = (use for use in unread if all(other in unread for other in flow.repeats(use)))
    return next((use for use in repeated if len(flow.repeats(use)) > 1 and not _is_handed_on(use)), None)


def _is_handed_on(result: Use) -> bool:
    """A function's last statement may give its value to a library, or to a caller that wraps it."""
    siblings = result.event.parent.children if result.event.parent else []
    return not result.event.binds and [each for each in siblings if each.call == result.event.call][-1:] == [
        result.event
    ]


def doubled_twin(flow: Dataflow, run: Run, fault: Fault) -> tuple[Weight, Stack] | None:
    """For a layer or parameter that no loss reads: a sibling of its shape that is read twice, and the second place."""
    reads: defaultdict[int, dict[Stack, None]] = defaultdict(dict)
    for node in sorted(flow.graphs.get(fault.backward, Graph()).nodes, key=lambda node: node.serial):
        for child in (child for child in node.children if child.born >= 0 and node.stack):
            reads[child.born][node.stack] = None
    read = [weight for weight in run.tally.weights if weight.serial in reads]
    for idle, twin in itertools.product(fault.weights, read):
        parent = _common_parent(idle, twin)
        pairs = itertools.combinations(reads[twin.serial], 2) if parent else ()
        if pair := max(pairs, key=lambda stacks: fork_depth(*stacks), default=None):
            # The second read must be the twin's own, and not that of a whole network which is called twice.
            fork = fork_depth(*pair)
            is_own = fork == len(pair[1]) - 1 or any(
                2 * len(reads[other.serial]) == len(reads[twin.serial])
                for other in read
                if other.name.startswith(parent)
            )
            if is_own and len({stack[fork] for stack in reads[twin.serial] if len(stack) > fork}) == 2:
                return twin, pair[1][: fork + 1]
    return None


def _common_parent(idle: Weight, twin: Weight) -> str:
    """Of two parameters of one module, or of two matrices whose names differ in one layer's."""
    ours, theirs = idle.name.split("."), twin.name.split(".")
    differing = [place for place, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b]
    if idle.shape != twin.shape or len(ours) != len(theirs) or len(differing) != 1:
        return ""
    are_alike = idle.stack != twin.stack if idle.module == twin.module else len(idle.shape) > 1
    return ".".join(ours[: differing[0]]) if are_alike else ""
