"""Writes that autograd refuses on the spot: to a piece of a split tensor, and through `out=`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms.analysis import forms
from autofix_transforms.out_of_place import copy_out
from autofix_transforms.slice_views import slice_views

from autofix.model.edit import Candidate, Option
from autofix.model.graph import fork_depth
from autofix.model.report import Finding
from autofix.repair import inplace
from autofix.repair.code import Place, candidate
from autofix.repair.context import Context
from autofix.repair.operations import copy


def view_option(context: Context) -> Option:
    stack = context.fault.stack
    culprit, writes = inplace.refused_writes(context)
    splits = context.survey.splits
    nearest = sorted(filter(None, splits), key=lambda each: fork_depth(each, stack))[::-1]
    takings = [context.code.place(each[-1]) for each in nearest]
    finding = Finding(
        kind="inplace-view",
        message=f"{culprit.quote} {'writes to' if writes else 'meets a change to'} one piece of a split tensor",
        detail="Autograd cannot follow a change to one of the pieces that `chunk`, `split` and `unbind` return.",
        culprit=culprit.span,
        culprit_note="fails here",
        related=context.related("made", nearest[0], "taken apart here") if nearest else (),
    )

    def candidates() -> Iterator[Candidate]:
        yield from inplace.flipped(writes)
        yield from inplace.out_of_place_writes(writes, inplace.ASSUMES)
        yield from copy.for_writer(context, stack, None, inplace.ASSUMES)
        for taking in takings[:3]:
            node = _taken_apart(taking)
            title = f"take the pieces on {taking.where} by slicing"
            sliced = candidate(title, [(taking, slice_views(taking.source, node))], inplace.ASSUMES)
            yield replace(sliced, keeps_aliases=True)

    return Option(finding, candidates)


def _taken_apart(place: Place) -> forms.Syntax:
    """The call that splits, or the tensor that a loop or an assignment unpacks."""
    statement = place.statement
    header = forms.value_of(statement) or place.node
    within = place if forms.is_call(place.node) else place.at(header)
    return next((call.node for call in within.calls("chunk", "split", "unbind")), header)


def out_option(context: Context) -> Option:
    culprit, writes = inplace.refused_writes(context)
    finding = Finding(
        kind="inplace-method",
        message=f"{culprit.quote} puts a result that needs a gradient into an existing tensor",
        detail="Autograd cannot follow a function that is given `out=`.",
        culprit=culprit.span,
        culprit_note="fails here",
    )

    def candidates() -> Iterator[Candidate]:
        yield from inplace.out_of_place_writes(writes, inplace.ASSUMES)
        for write in writes:
            title = f"copy the result into place on {write.where}"
            copied = candidate(title, [(write, copy_out(write.source, write.node))], inplace.ASSUMES)
            yield replace(copied, keeps_aliases=True)

    return Option(finding, candidates)
