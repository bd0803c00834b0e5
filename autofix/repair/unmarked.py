"""`cut-graph`: a derivative is asked for with respect to a tensor that does not require a gradient."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms

from autofix.flow.evidence import NoEvidence
from autofix.model.edit import Candidate, Option
from autofix.model.flow import Use
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Change, candidate, lines
from autofix.repair.context import Context


def option(context: Context) -> Option:
    event = context.failing_event
    inputs = [use for use in (event.uses if event else ()) if _is_an_input(context, use)]
    if not inputs:
        raise NoEvidence("the runs did not show which tensor it is")
    changes = [marked(context, use) for use in inputs]
    subjects = listed(context.place_of(use).quote for use in inputs)
    finding = Finding(
        kind="cut-graph",
        message=f"a derivative is taken with respect to {subjects}, which does not require a gradient",
        detail="Autograd records nothing for such a tensor, so it must be marked before the forward pass.",
        culprit=changes[0][0].span,
        culprit_note="made without `requires_grad`",
        related=context.fails(),
    )

    def candidates() -> Iterator[Candidate]:
        title = f"let {subjects} require a gradient, on {lines(place for place, _ in changes)}"
        yield candidate(title, changes, f"no gradient is meant to go further back than {subjects}")

    return Option(finding, candidates)


def _is_an_input(context: Context, use: Use) -> bool:
    """Unlike the weights of the outputs, an input has been through a forward pass."""
    value, earlier = use.value, (other for other in context.flow.uses if other.event is not use.event)
    if value.kind != "tensor" or value.is_live or (use.around and use.around.form != "display"):
        return False
    return any(
        other.value.identity == value.identity and other.around and other.around.value.nodes for other in earlier
    )


def marked(context: Context, use: Use) -> Change:
    """Where it is first given a name."""
    same = [other for other in context.flow.uses if other.value.identity == use.value.identity]
    named = next((other for other in same if other.source), use)
    binding = context.place_of(named.source or use.event)
    values = (context.place_of(other) for other in same if other.event is named.source and not other.around)
    if value := next(values, None):
        return value, edits.append(value.source, value.node, ".requires_grad_()")
    line, source = statements.written(f"{context.place_of(named).text}.requires_grad_()"), binding.source
    if forms.is_for(binding.node):
        return binding.header, statements.insert_before(source, statements.first_in(source, binding.node), line)
    return binding, statements.insert_after(source, binding.statement, line)
