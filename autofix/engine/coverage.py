"""What a clean run has checked, in the report's words."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from autofix.engine.overview import state_of, weights_of
from autofix.flow.census import grouped_names
from autofix.judge.trial import counted
from autofix.model.run import Run
from autofix.model.tally import Tally
from autofix.model.wording import listed

_KINDS = {
    "ledger": ("lost-gradient", "missing-step", "missing-zero-grad", "leaked-gradient", "dead-optimizer"),
    "clips": ("idle-clip", "scaled-gradient"),
    "census": ("unstepped-parameter", "unregistered-parameter", "replaced-parameter", "reentrant-checkpoint"),
    "cuts": ("cut-term", "cut-graph"),
    "finite": ("masked-nan", "nan-gradient"),
    "slopes": ("wrong-backward",),
}
_LEFT_ALONE = {
    "no-gradient": "No gradient reached {}. That is right for a part that is unused, or joins later.",
    "no-step": "No step applied the gradients of {}. That is right for a network that is meant to stay fixed.",
}


def checked(run: Run, silenced: Collection[str]) -> tuple[str, ...]:
    """A check whose finding was silenced has not passed."""
    tally, weights = run.tally, weights_of(run.tally)
    trained = sum(state_of(tally, weight) in ("trained", "by-hand") for weight in weights)
    functions = {stack for loss in tally.losses for stack in loss.function_stacks}
    steps = counted(sum(run.counts.values()), "update") + f" by {len(run.counts)} optimizers" * (len(run.counts) > 1)
    lines = {
        "graph": f"{counted(run.backward_count, 'backward call')}: no graph is reused, outdated or overwritten",
        "ledger": f"{steps}: each uses fresh gradients, and no backward call is wasted",
        "clips": "clipping comes after the backward call, and on unscaled gradients" * bool(tally.clips),
        "census": f"{counted(len(weights), 'parameter')} held against the optimizers: {trained:,} are trained",
        "cuts": "no term of a loss has lost its graph",
        "finite": "no NaN or infinity reaches a weight",
        "slopes": f"{counted(len(functions), 'custom function')} held against finite differences" * bool(functions),
    }
    failed = {next((check for check, kinds in _KINDS.items() if kind in kinds), "graph") for kind in silenced}
    # An old trace has no tally.
    return tuple(line for check, line in lines.items() if line and check not in failed and tally.losses)


def remarks(tally: Tally) -> Iterator[str]:
    """What looks as if it were meant, and is worth a glance."""
    for state, sentence in _LEFT_ALONE.items():
        weights = [weight for weight in tally.weights if state_of(tally, weight) == state and weight.is_parameter]
        weights = [weight for weight in weights if state != "no-step" or weight.reached > 1]
        if names := [f"`{name}`" for name in grouped_names(tally, weights)]:
            yield sentence.format(listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]))
