"""Whether two versions of a script learn the same. Neither has a fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from autofix.judge import partings
from autofix.judge.alignment import aligned, twins
from autofix.judge.equality import extent
from autofix.judge.labels import Labels
from autofix.judge.noise import UNREPEATABLE, WIDEST_STEADY_NOISE, agreement, have_same_weights, shows_as_much, spread
from autofix.judge.numbers import TOLERANCE, Comparison, Difference, compare, compare_calls, gap, paired, tolerance
from autofix.judge.trial import Unchecked, counted
from autofix.model.report import Grade
from autofix.model.run import Noise, Run
from autofix.model.training import MANUAL

_SAME = 1e-12
"""The sketches themselves are rounded, in float64."""

Twins = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Sameness:
    grade: Grade
    evidence: tuple[str, ...] = ()
    reason: str = ""
    parts_at: int | None = None
    """The first step that differs, from 1."""
    assumes: str = ""


@dataclass(frozen=True)
class Versions:
    """One process of each version. The further runs are made only where the numbers are not the same to the bit."""

    reference: Run
    run: Run
    again: Callable[[], Run]
    """Repeats the reference."""
    steady_reference: Callable[[int], Run]
    """By attempt."""
    steady_run: Callable[[Twins], Run]


def sameness(versions: Versions, labels: Labels) -> Sameness:
    try:
        return _Judge(versions, labels).sameness()
    except Unchecked as doubt:
        return Sameness("unchecked", reason=str(doubt))


class _Judge:
    def __init__(self, versions: Versions, labels: Labels) -> None:
        self._versions, self._labels = versions, labels
        self._reference = _comparable(versions.reference)
        self._run = _comparable(aligned(versions.reference, versions.run))

    @cached_property
    def _again(self) -> Run:
        return _comparable(self._versions.again())

    def sameness(self) -> Sameness:
        reference, run = self._reference, self._run
        if not _have_same_updates(reference, run):
            return self._apart_from_rounding()
        if breach := self._breach(lambda other: partings.other_course(reference, other, self._labels)):
            return breach
        if not (matched := [ours for ours, _ in paired(reference, run)]):
            return self._without_updates()
        if partings.other_result(reference, run, _SAME):
            return self._apart_from_rounding()
        evidence = f"{extent(Comparison(matched), reference, run)} compared: each has the same gradients and weights"
        if reference.learned and run.learned:
            return Sameness("exact", (evidence, "the weights and buffers are the same in the end"))
        return Sameness("sound", (evidence, "the process was ended before its last weights could be compared"))

    def _without_updates(self) -> Sameness:
        reference, run = self._reference, self._run
        count, differing = compare_calls(reference, run, 0)
        if differing is not None and compare_calls(reference, self._again, 0)[1] is not None:
            raise Unchecked(UNREPEATABLE)
        if differing is not None:
            return Sameness("refused", reason=f"backward call {differing + 1} would get another loss or gradient")
        if not count or reference.counts or run.counts:
            raise Unchecked("the two runs have no update in common that could be compared")
        evidence = f"there is no update; {counted(count, 'backward call')} compared by loss and gradient"
        return self._other_result(TOLERANCE) or Sameness("sound", (evidence,))

    def _apart_from_rounding(self) -> Sameness:
        reference, run = self._reference, self._run
        try:
            found, noise = agreement(reference, run, 0, lambda: self._again)
        except Unchecked:
            found = Comparison((), drifted=True)  # on the same weights, the noise may be small enough
            noise = WIDEST_STEADY_NOISE
        if found.difference and (found.difference.size >= 1 or not (found.drift or noise)):
            return self._refusal(found, run)
        if breach := self._breach(lambda other: partings.other_course(reference, other, self._labels)):
            return breach
        if options := partings.other_options(reference, run):
            if partings.other_options(reference, self._again):
                raise Unchecked(UNREPEATABLE)
            return self._refusal(Comparison((), options), run)
        if _have_same_updates(reference, run) and (breach := self._other_result(TOLERANCE)):
            return breach
        return self._on_steady_weights(found) or self._on_real_weights(found)

    def _on_real_weights(self, found: Comparison) -> Sameness:
        """With nothing to keep rounding from building up, the two have to stay close to the end."""
        reference, run = self._reference, self._run
        noise, apart = spread(reference, self._again), spread(reference, run)
        if noise > WIDEST_STEADY_NOISE:
            raise Unchecked(UNREPEATABLE)
        if found.difference and found.difference.size > max(partings.LARGEST_FLIP, tolerance(reference, noise)):
            return self._refusal(found, run)
        if found.difference or found.drifted or apart > tolerance(reference, noise):
            raise Unchecked(f"the gradients drift up to {apart:.0e} apart, which may be rounding or the edit")
        evidence = f"{extent(found, reference, run)} compared: each has the same gradients and weights"
        closeness = _closeness(apart, noise)
        return self._other_result(tolerance(reference, noise)) or Sameness("sound", (evidence + closeness,))

    def _on_steady_weights(self, live: Comparison) -> Sameness | None:
        if not (held := self._steady()):
            return None
        reference, run = held
        found = compare(reference, run)
        if found.difference and _is_beyond_rounding(found.difference, reference, run):
            return self._refusal(found, run)
        if found.difference or (found := replace(found, difference=partings.bias(reference, run))).difference:
            where = self._labels.parting(found.difference).replace("by 0.00%", "slightly")
            raise Unchecked(f"they part {where}, which may be rounding or the edit")
        if breach := partings.other_result(reference, run, tolerance(reference)):
            return Sameness("refused", reason=breach)
        if jump := partings.leap(self._reference, self._run):
            where = self._labels.parting(jump)
            reason = f"they part {where}. That is too sudden for rounding, though they agree on other weights"
            return Sameness("unchecked", reason=reason, parts_at=jump.update.number + 1)
        is_noisy = bool(reference.noise_level)
        if is_noisy and (grown := partings.outgrowth(self._reference, self._run, self._again)):
            step = self._labels.update(grown.update)
            raise Unchecked(f"by {step}, the gradients differ in size by {grown.size:.0%}, more than between two runs")
        if len(found.matched) < sum(self._reference.counts.values()) - len(reference.counts):
            raise Unchecked(f"their rounding differs, and only {len(found.matched):,} updates can be kept to compare")
        evidence = (
            f"{counted(len(found.matched), 'update')} compared, with both given the same weights at every step: "
            f"each has the same gradients{_closeness(found.drift, reference.noise_level)}"
        )
        if not (live.difference or live.drifted):
            return Sameness("sound", (evidence, "on their own weights, they stay close throughout"))
        assumes = (
            f"no part of the edit acts only on the weights that training reaches after "
            f"{counted(len(live.matched), 'update')}, where the two have drifted too far apart to be compared"
        )
        return Sameness("sound", (evidence,), assumes=assumes)

    def _steady(self) -> tuple[Run, Run] | None:
        """The two again, with rounding kept from building up. None where such runs would not show as much."""
        versions, live = self._versions, self._reference
        if MANUAL in live.counts or "timeout" in (live.ending, self._run.ending):
            return None
        reference = _comparable(versions.steady_reference(0))
        is_as_long = all(reference.counts.get(number, 0) >= count - 1 for number, count in live.counts.items())
        if not (is_as_long and shows_as_much(reference, live)):
            return None
        noise = 0.0
        if spread(live, self._again):
            again = versions.steady_reference(1)
            if (noise := spread(reference, again)) > WIDEST_STEADY_NOISE or not have_same_weights(reference, again):
                return None
        run = _comparable(aligned(reference, versions.steady_run(twins(versions.reference, versions.run))))
        return replace(reference, noise=Noise(noise, is_steady=True)), run

    def _other_result(self, limit: float) -> Sameness | None:
        return self._breach(lambda other: partings.other_result(self._reference, other, limit))

    def _breach(self, look: Callable[[Run], str | None]) -> Sameness | None:
        """It counts only if the script agrees with itself in that."""
        if (reason := look(self._run)) and look(self._again):
            raise Unchecked(UNREPEATABLE)
        return Sameness("refused", reason=reason) if reason else None

    def _refusal(self, found: Comparison, run: Run) -> Sameness:
        difference, labels = found.difference, self._labels
        assert difference
        ours, reason = difference.update, labels.difference(difference)
        if difference.what in ("gradient", "value"):
            twin = next(each for each in run.updates if (each.optimizer, each.number) == (ours.optimizer, ours.number))
            size, place = gap(ours.values, twin.values)
            start = f", and {labels.parameter(ours.optimizer, place)} starts from other values"
            # An update by hand is seen only once it is made.
            is_start = not ours.number and ours.optimizer != MANUAL and size > TOLERANCE
            reason = f"they first part {labels.parting(difference)}{start * is_start}"
        before = sum(each.time < ours.time for each in found.matched)
        agreed = (f"the {counted(before, 'update')} compared before that agree{'s' * (before == 1)}",) * bool(before)
        return Sameness("refused", agreed, reason, ours.number + 1)


def _comparable(run: Run) -> Run:
    """Parameter groups may be listed in any order: the weights show which rate each has. The end shows the buffers."""
    updates = (replace(update, rates=tuple(sorted(set(update.rates)))) for update in run.updates)
    return replace(run, updates=tuple(updates), states=())


def _have_same_updates(reference: Run, run: Run) -> bool:
    return all(
        max(gap(ours.gradients, theirs.gradients, 0)[0], gap(ours.values, theirs.values, 0)[0]) <= _SAME
        for ours, theirs in paired(reference, run)
    )


def _is_beyond_rounding(found: Difference, reference: Run, run: Run) -> bool:
    """It is large, or it is there in the next update too."""
    if found.what != "gradient" or found.size > partings.LARGEST_FLIP:
        return found.size > TOLERANCE
    following = found.update.optimizer, found.update.number + 1
    pairs = (pair for pair in paired(reference, run) if (pair[0].optimizer, pair[0].number) == following)
    return any(gap(ours.gradients, theirs.gradients)[0] > tolerance(reference) for ours, theirs in pairs)


def _closeness(drift: float, noise: float) -> str:
    if noise:
        return f", as closely as two runs of the script agree ({noise:.0e})"
    return f", up to rounding ({drift:.0e})" if drift else ""
