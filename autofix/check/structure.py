"""Checks that hold whatever the numbers are: who is trained, how often, and by which operations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from autofix.check.labels import Labels
from autofix.check.numbers import paired, same_rates, total
from autofix.records.run import MANUAL, Run, Update

_ROUNDING = 1e-6
_UPDATES_COMPARED = 3
"""Per optimizer. Further on, two runs that learn different things may take different branches."""
_RUNAWAY = 50
"""Early stopping may come later after a repair, but hardly this many times later."""
_BOOKKEEPING = ("Clone", "CopySlices", "Copy", "AsStrided", "Alias")


def _trained(updates: Iterable[Update]) -> set[tuple[int, int]]:
    return {
        (update.optimizer, place)
        for update in updates
        for place, gradient in enumerate(update.gradients)
        if gradient and not gradient[0] <= _ROUNDING * total(update.gradients) and update.optimizer != MANUAL
    }


def lost_gradient(reference: Run, candidate: Run, labels: Labels) -> str | None:
    pairs = list(paired(reference, candidate))
    # Well above rounding in the reference, so that a gradient which is all noise cannot go missing.
    clear = {
        (ours.optimizer, place)
        for ours, _ in pairs
        for place, gradient in enumerate(ours.gradients)
        if gradient and gradient[0] > 100 * _ROUNDING * total(ours.gradients) and ours.optimizer != MANUAL
    }
    lost = clear - _trained(theirs for _, theirs in pairs)
    return f"{labels.parameter(*min(lost))} would get no gradient" if lost else None


def has_starved_parameter(run: Run, fault: int) -> bool:
    """One that got only rounding noise before the fault too, as a bias ahead of a batch norm does, has lost nothing."""
    held = {(update.optimizer, place) for update in run.updates for place in range(len(update.gradients))}
    earlier = (update for update in run.updates if update.backwards <= fault)
    reached = {
        (update.optimizer, place)
        for update in earlier
        for place, each in enumerate(update.gradients)
        if each and each[0]
    }
    return bool(held - reached - _trained(run.updates))


def idle_optimizer(candidate: Run, labels: Labels) -> str | None:
    """An optimizer that was stepped beside a backward call and never had a gradient."""
    updates = [update for update in candidate.updates if update.gradients and update.optimizer != MANUAL]
    if updates and not _trained(updates):
        return f"{labels.optimizer(updates[0].optimizer)} would get no gradient"
    return None


def untrained(candidate: Run, labels: Labels) -> str | None:
    held = {
        (each.optimizer, place)
        for each in candidate.updates
        for place in range(len(each.gradients))
        if each.optimizer != MANUAL
    }
    fed = {
        (each.optimizer, place)
        for each in candidate.updates
        for place, gradient in enumerate(each.gradients)
        if gradient
    }
    idle = {key for key in held - fed if labels.requires_gradient(*key)}
    return f"{labels.parameter(*min(idle))} would get no gradient" if idle else None


def new_optimizer(reference: Run, candidate: Run) -> str | None:
    """Moving a constructor into the loop ends the error too, by starting the training afresh each time."""
    until = min(reference.backward_count, candidate.backward_count)
    used = {update.optimizer for update in candidate.updates if update.backwards < until} - {MANUAL}
    return "it would build an optimizer anew that the script builds once" if used - reference.counts.keys() else None


def changed_count(reference: Run, candidate: Run, labels: Labels, same_numbers: bool) -> str | None:
    """With other numbers a run may stop at another time, so then only the proportions must stay."""
    whole = reference.ending == "finished"
    if whole and candidate.ending != "finished" and candidate.backward_count > _RUNAWAY * reference.backward_count > 0:
        return f"the script would not end: it makes {reference.backward_count:,} backward calls as written"
    if candidate.ending != "finished" or not reference.counts:
        return None
    scale = 1.0 if same_numbers else max(candidate.counts.values(), default=0) / max(reference.counts.values())
    for optimizer, count in reference.counts.items():
        made = candidate.counts.get(optimizer, 0)
        differs = made != count if same_numbers else abs(made - scale * count) > 1 + 0.1 * made or not made
        if (differs and whole) or (same_numbers and made < count):
            return f"{labels.optimizer(optimizer)} would update {made} times, not {count}"
    return None


def _first_pairs(reference: Run, candidate: Run, fault: int) -> list[tuple[Update, Update]]:
    seen: Counter[int] = Counter()
    found = []
    for ours, theirs in paired(reference, candidate):
        seen[ours.optimizer] += ours.backwards > fault
        if seen[ours.optimizer] <= _UPDATES_COMPARED and ours.backwards > fault - _UPDATES_COMPARED:
            found.append((ours, theirs))
    return found


def _reads(run: Run, update: Update) -> set[tuple[int, int]]:
    return {read for index in update.sources if index in run.backwards for read in run.backwards[index].reads}


def _operations(run: Run, update: Update) -> set[str]:
    calls = (run.backwards[index] for index in update.sources if index in run.backwards)
    found = {name for call in calls for name in call.operations.get(update.optimizer, ())}
    return {name for name in found if not name.startswith(_BOOKKEEPING)}


def crosses_a_step(reference: Run, candidate: Run, fault: int) -> bool:
    """Whether some forward now sees the weights of another step than it did."""
    return any(
        _reads(reference, ours) != _reads(candidate, theirs)
        for ours, theirs in _first_pairs(reference, candidate, fault)
    )


def changed_flow(reference: Run, candidate: Run, fault: int, labels: Labels, operations: bool = True) -> str | None:
    """Each step must still use as many losses, by the same operations and at the same rate."""
    for ours, theirs in _first_pairs(reference, candidate, fault):
        step = labels.update(ours)
        before, after = sum(ours.sources.values()), sum(theirs.sources.values())
        if after > before:
            return f"another loss's gradient would leak into {step}"
        if after < before:
            return f"{step} would miss a loss that it uses as written"
        if not same_rates(ours, theirs):
            return f"{step} would have another learning rate"
        if [each is None for each in ours.gradients] != [each is None for each in theirs.gradients] and not operations:
            return f"{step} would train other parameters"
        if operations and (changed := _operations(reference, ours) ^ _operations(candidate, theirs)):
            return f"the gradient of {step} would come through other operations ({min(changed).split('Backward')[0]})"
    return None
