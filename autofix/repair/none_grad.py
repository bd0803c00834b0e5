"""`none-grad`: the script reads a `.grad` that is None."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from autofix_transforms import statements
from autofix_transforms.analysis import forms

from autofix.flow.evidence import NoEvidence
from autofix.flow.losing import End, ends_behind, missing_gradient
from autofix.model.edit import Candidate, Option
from autofix.model.flow import Event, Use
from autofix.model.reading import Reading
from autofix.model.report import Finding, Related
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations import reconnect
from autofix.repair.unmarked import marked


def option(context: Context, reading: Reading) -> Option:
    read = missing_gradient(context.flow, context.fault.stack, context.now)
    if read is None:
        raise NoEvidence("a second run did not show which `.grad` is None")
    tensor, place = read.parts[0], context.place_of(read)
    subject = context.place_of(tensor).quote

    def finding(culprit: Place, detail: str, note: str) -> Finding:
        related = () if culprit.line == place.line else (Related("fails", place.span, "is None"),)
        return Finding("none-grad", f"{subject} has no `.grad`", detail, culprit.span, note, related)

    if tensor.value.nodes:
        first = next(use for use in context.flow.uses if use.value.identity == tensor.value.identity)
        detail = "It is the result of an operation, and autograd keeps gradients only in leaves."
        return Option(
            finding(context.place_of(first), detail, "makes it a non-leaf"), lambda: _retained(context, tensor)
        )
    if not tensor.value.is_live:
        change = marked(context, tensor)
        edit = candidate(
            f"let {subject} require a gradient", [change], f"no gradient is meant to go further back than {subject}"
        )
        return Option(
            finding(change[0], "It does not require a gradient.", "made without `requires_grad`"), lambda: [edit]
        )
    earlier = [event for event in context.flow.events if event.order < read.order]
    calls = [event for event in earlier if event.has("backward")]
    cleared = [event for event in earlier if calls and event.order > calls[-1].order and event.has("cleared")]
    if cleared:
        return Option(finding(context.place_of(cleared[-1]), "It was cleared after the backward call.", "clears it"))
    ends = _ends(context, calls[-1]) if calls else []
    if not ends:
        detail = "The loss was not computed from it." if calls else "No backward call has been made yet."
        return Option(finding(place, detail, "is None"))
    changes = reconnect.changes(context, ends[-1:])
    edit = candidate(
        f"keep the graph on {lines(each for each, _ in changes)}", changes, f"the loss is meant to reach {subject}"
    )
    culprit = reconnect.culprit_of(context, ends[-1])
    return Option(finding(culprit, reconnect.cause_of(context, ends[-1]), "the graph ends here"), lambda: [edit])


def _ends(context: Context, call: Event) -> list[End]:
    ends = ends_behind(context.flow, call, partial(reconnect.is_rewrap, context))
    return [end for end in ends if end.use.value.shape is not None]


def _retained(context: Context, tensor: Use) -> Iterator[Candidate]:
    """After a statement that gives it a name. That changes no other gradient."""
    named = (use for use in context.flow.uses if use.value.identity == tensor.value.identity and use.source)
    for source, use in {use.source: use for use in named if use.form in ("name", "attribute")}.items():
        binding, name = context.place_of(source or use.event), context.place_of(use).text
        if forms.is_assignment(binding.node) and name in binding.assigned:
            added = statements.insert_after(
                binding.source, binding.statement, statements.written(f"{name}.retain_grad()")
            )
            yield candidate(
                f"keep the gradient of `{name}`", [(binding, added)], "the gradient is wanted for that very tensor"
            )
