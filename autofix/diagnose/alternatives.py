"""Faults that can be read in two ways: the user is shown the repair for each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix.records.diagnosis import Candidate, Diagnosis


def either(default: Diagnosis, other: Diagnosis, meanings: tuple[str, str] = ("", "")) -> Diagnosis:
    """Each reading keeps its own reference. Neither is exact, since which of them is meant is a judgement."""

    def candidates() -> Iterator[Candidate]:
        for reading, meaning in zip((default, other), meanings, strict=True):
            standard = replace(reading.standard, may_be_exact=False)
            for each in reading.candidates():
                yield replace(each, standard=standard, meaning=meaning or each.meaning)

    return Diagnosis(default.finding, replace(default.standard, may_be_exact=False), candidates)


def otherwise(default: Diagnosis, fallback: Diagnosis) -> Diagnosis:
    """The second reading's repairs are tried only if none of the first passes."""

    def candidates() -> Iterator[Candidate]:
        yield from (replace(each, meaning="") for each in default.candidates())
        yield from (replace(each, standard=fallback.standard) for each in fallback.candidates())

    return replace(default, candidates=candidates)
