"""Finds the `retain_graph=True` that no later backward call makes use of."""

from __future__ import annotations

from collections.abc import Callable

import libcst as cst
from autofix_transforms.analysis.source import Declined
from autofix_transforms.retain_graph import release_graph

from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate
from autofix.model.run import Run
from autofix.repair.code import Code, candidate, lines


def needless_retains(run: Run, code: Code, before: Callable[[], Run]) -> Candidate | None:
    """`before` gives the reference run of the program without the repair."""
    calls = [call for call in run.backwards.values() if call.stack]
    followed = {index for call in calls for index in call.revisits}
    needed = {call.stack[-1] for call in calls if call.index in followed}
    retaining = {call.stack[-1]: call.stack for call in calls if call.retains and call.accumulates}
    if retaining.keys() <= needed:
        return None
    # A run that was cut short may not have reached the call that needs it.
    if run.ending != "finished" and not any(call.revisits for call in before().backwards.values()):
        return None
    try:
        places = [code.backward_call(stack) for frame, stack in retaining.items() if frame not in needed]
    except NoEvidence:
        return None
    changes = [
        (each, release_graph(each.source, each.node)) for each in places if each and isinstance(each.node, cst.Call)
    ]
    changes = [change for change in changes if not isinstance(change[1], Declined)]
    found = candidate(f"drop `retain_graph` on {lines(place for place, _ in changes)}", changes)
    return found if found.sources else None
