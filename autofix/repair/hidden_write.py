"""The words for an overwritten tensor that autograd does not notice."""

from __future__ import annotations

from dataclasses import replace

from autofix.model.edit import Option
from autofix.model.report import Finding
from autofix.repair.context import Context

_UNSEEN = (
    "Autograd does not notice a write through `.data`, by a fused step or inside a checkpoint. "
    "So nothing fails, and the gradient is computed from the new values."
)
_QUESTION = "Which values should the backward pass use?"


def reworded(option: Option) -> Option:
    def silent(finding: Finding) -> Finding:
        related = (
            replace(each, role="used", note="reads the new values") if each.role == "fails" else each
            for each in finding.related
        )
        return replace(finding, detail=_UNSEEN, related=tuple(related))

    return Option(
        silent(option.finding),
        lambda: (replace(each, finding=each.finding and silent(each.finding)) for each in option.candidates()),
        "Those of the forward pass." if option.finding.kind.startswith("inplace-") else option.answer,
        _QUESTION if option.finding.kind.startswith("inplace-") else option.question,
    )


def as_meant(context: Context, first: Option) -> Option:
    return context.as_meant(first.finding, "The new ones: they are swapped in on purpose.", _QUESTION)
