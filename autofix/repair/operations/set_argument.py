"""Sets `retain_graph` or `inputs=` on a backward call."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from autofix_transforms.analysis.source import Declined
from autofix_transforms.set_argument import release_graph, restrict_backward, retain_graph

from autofix.flow import ledger
from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate
from autofix.model.graph import Stack
from autofix.model.run import Run
from autofix.model.training import Backward
from autofix.repair.code import Change, Code, Place, candidate, lines
from autofix.repair.context import Context


def retained(context: Context, stacks: Iterable[Stack]) -> list[Change]:
    calls = dict.fromkeys(filter(None, map(context.code.backward_call, stacks)))
    return [(call, retain_graph(call.source, call.node)) for call in calls]


def _held_by(optimizer: str) -> str:
    return f'(p for group in {optimizer}.param_groups for p in group["params"])'


def only_for(context: Context, call: Place, optimizer: str) -> Change:
    """`optimizer` is an expression that gives another one at each turn of a loop."""
    owner = optimizer.rpartition(".")[0]
    is_own = any(network.text == owner for network in context.variables("network"))
    return call, restrict_backward(
        call.source, call.node, _as_list([f"{owner}.parameters()" if is_own else _held_by(optimizer)])
    )


def kept_out(context: Context, call: Backward, optimizer: int) -> Change:
    return restricted_to(context, call, ledger.users(context.survey, call) - {optimizer})


def restricted_to(context: Context, call: Backward, wanted: set[int], retain: bool = False) -> Change:
    """Keep a loss out of all other optimizers, whose steps would otherwise use its gradient too."""
    place = context.code.backward_call(call.stack)
    if place is None:
        return context.code.place(call.stack[-1]), Declined("the later backward call is not in your own files")
    if not call.accumulates:
        return place, []
    depth = len(call.stack) - 1
    is_running = call.stack[:-1] == context.fault.stack[:depth]
    variables = context.variables("network", "optimizer", depth=depth) if is_running else []
    groups = []
    for optimizer in sorted(wanted):
        own = sorted(
            (variable for variable in variables if variable.optimizer == optimizer), key=lambda one: len(one.path)
        )
        network = next((f"{one.text}.parameters()" for one in own if one.role == "network"), None)
        holder = next((member.text for member in own if member.role == "optimizer"), None)
        groups.append(network or (holder and _held_by(holder)))
    spelled = [group for group in groups if group]
    if not spelled or len(spelled) < len(groups):
        return place, Declined("the parameters that the later loss is for have no name there")
    return place, restrict_backward(place.source, place.node, _as_list(spelled), retain)


def _as_list(groups: list[str]) -> str:
    if len(groups) > 1:
        return "[" + ", ".join(f"*{group}" for group in groups) + "]"
    return f"[{groups[0][1:-1]}]" if groups[0].startswith("(") else f"list({groups[0]})"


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
    changes = [(place, release_graph(place.source, place.node)) for place in places if place]
    changes = [change for change in changes if not isinstance(change[1], Declined)]
    found = candidate(f"drop `retain_graph` on {lines(place for place, _ in changes)}", changes)
    return found if found.sources else None
