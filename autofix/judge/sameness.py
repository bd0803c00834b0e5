"""Whether two versions of a script learn the same. Neither has a fault."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from autofix.judge import outputs
from autofix.judge.alignment import aligned, has_twin_states
from autofix.judge.equality import extent
from autofix.judge.invariants import changed_count
from autofix.judge.labels import Labels
from autofix.judge.numbers import TOLERANCE, Comparison, Difference, compare, compare_calls, gap, paired, same_rates
from autofix.judge.trial import Unchecked, counted
from autofix.model.report import Grade
from autofix.model.run import Run

_WIDEST_NOISE = 1e-2
_STOPS = {"steps": "`--steps` was reached", "budget": "the `--budget` was spent", "timeout": "`--timeout` had passed"}


@dataclass(frozen=True)
class Sameness:
    grade: Grade
    evidence: tuple[str, ...] = ()
    reason: str = ""
    parts_at: int | None = None
    """The first step that differs, from 1."""
    aside: str = ""
    """A difference in what is printed or written."""


def sameness(reference: Run, run: Run, again: Callable[[], Run], labels: Labels) -> Sameness:
    """`again` repeats the reference."""
    run = aligned(reference, run)
    try:
        found, noise = _agreement(reference, run, 0, again)
    except Unchecked as doubt:
        return Sameness("unchecked", reason=str(doubt))
    if found.difference:
        agreed = (f"the {counted(len(found.matched), 'update')} compared before that agree",) * bool(found.matched)
        return Sameness("refused", agreed, _parting(found.difference, run, labels), found.difference.update.number + 1)
    if breach := _other_course(reference, run, labels):
        return Sameness("refused", reason=breach)
    if found.matched:
        how = _closeness(found.drift, noise)
        evidence = f"{extent(found, reference, run)} compared: each has the same gradients and weights{how}"
    else:
        count, differing = compare_calls(reference, run, 0)
        if differing is not None:
            return Sameness("refused", reason=f"backward call {differing + 1} would get another loss or gradient")
        if not count or reference.counts or run.counts:
            return Sameness("unchecked", reason="the two runs have no update in common that could be compared")
        evidence = f"there is no update; {counted(count, 'backward call')} compared by loss and gradient"
    limits = tuple(_limits(found, reference, run))
    is_close = bool(found.drift or noise)
    is_whole = reference.ending == run.ending == "finished"
    aside = outputs.difference(reference, run, reference, again, not is_close) if is_whole else None
    return Sameness("sound" if limits or is_close else "exact", (evidence, *limits), aside=aside or "")


def _agreement(reference: Run, subject: Run, fault: int, again: Callable[[], Run]) -> tuple[Comparison, float]:
    """With the noise that it allows for. A difference counts only if the script agrees with itself that far."""
    found = compare(reference, subject, fault)
    if not found.difference:
        return found, 0.0
    itself = compare(reference, again(), fault, found.difference.update.backwards)
    noise = max(itself.drift, itself.difference.size if itself.difference else 0.0)
    if noise > _WIDEST_NOISE:
        raise Unchecked("two runs of the script give different numbers, so there is nothing to hold it against")
    return compare(reference, subject, fault, noise=noise) if noise else found, noise


def _closeness(drift: float, noise: float) -> str:
    if noise:
        return f", as closely as two runs of the script agree ({noise:.0e})"
    return f", up to rounding ({drift:.0e})" if drift else ""


def _parting(found: Difference, run: Run, labels: Labels) -> str:
    if found.what not in ("gradient", "value"):
        return labels.difference(found)
    ours = found.update
    twin = next(each for each in run.updates if (each.optimizer, each.number) == (ours.optimizer, ours.number))
    size, place = gap(ours.values, twin.values)
    start = f", and {labels.parameter(ours.optimizer, place)} starts from other values"
    return f"they first part {labels.parting(found)}{start if not ours.number and size > TOLERANCE else ''}"


def _other_course(reference: Run, run: Run, labels: Labels) -> str | None:
    """What shows even where the numbers have drifted too far apart to be compared."""
    if breach := changed_count(reference, run, labels):
        return breach
    until = reference.backward_count if reference.ending != "finished" else run.backward_count + 1
    if any(update.optimizer not in reference.counts and update.backwards < until for update in run.updates):
        return "a further optimizer would make updates"
    until = run.backward_count
    if missed := [each for each in reference.updates if each.optimizer not in run.counts and each.backwards < until]:
        return f"{labels.optimizer(missed[0].optimizer)} would make no update"
    for ours, theirs in paired(reference, run):
        if not same_rates(ours, theirs):
            return f"{labels.update(ours)} would have another learning rate"
    return None


def _limits(found: Comparison, reference: Run, run: Run) -> Iterator[str]:
    stops = [why for ending, why in _STOPS.items() if ending in (reference.ending, run.ending)]
    if found.drifted or stops:
        last = found.matched[-1].backwards if found.matched else max(reference.backwards.keys() & run.backwards) + 1
        why = "differences in rounding had grown too large" if found.drifted else stops[0]
        yield f"nothing was compared after backward call {last:,}, where {why}"
    if not has_twin_states(reference, run):
        yield "buffers and untrained weights were not compared: the two have different numbers of them"
