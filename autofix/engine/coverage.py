"""What a clean run has checked, in the report's words."""

from __future__ import annotations

from collections.abc import Iterator

from autofix.engine.overview import state_of
from autofix.flow.census import grouped_names
from autofix.judge.trial import counted
from autofix.model.run import Run
from autofix.model.tally import Tally
from autofix.model.wording import listed

_LEFT_ALONE = {
    "no-gradient": "No gradient reached {}. That is right for a part that is unused, or joins later.",
    "no-step": "No step applied the gradients of {}. That is right for a network that is meant to stay fixed.",
}


def checked(run: Run) -> tuple[str, ...]:
    tally, updates = run.tally, counted(sum(run.counts.values()), "update")
    if not tally.losses:  # an old trace
        return ()
    trained = sum(state_of(weight) in ("trained", "by-hand") for weight in tally.weights)
    functions = {stack for loss in tally.losses for stack in loss.function_stacks}
    return (
        f"{counted(run.backward_count, 'backward call')}: no graph is reused, outdated or overwritten",
        f"{updates}: each uses fresh gradients, and no backward call is wasted",
        *(["clipping comes after the backward call, and on unscaled gradients"] if tally.clips else []),
        f"{counted(len(tally.weights), 'parameter')} held against the optimizers: {trained:,} are trained",
        "no term of a loss has lost its graph",
        "no NaN or infinity reaches a weight",
        *([f"{counted(len(functions), 'custom function')} held against finite differences"] if functions else []),
    )


def remarks(tally: Tally) -> Iterator[str]:
    """What looks as if it were meant, and is worth a glance."""
    for state, sentence in _LEFT_ALONE.items():
        weights = [weight for weight in tally.weights if state_of(weight) == state and weight.is_parameter]
        weights = [weight for weight in weights if (weight.reached > 1 if state == "no-step" else weight.places)]
        if names := [f"`{name}`" for name in grouped_names(tally, weights)]:
            yield sentence.format(listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]))
