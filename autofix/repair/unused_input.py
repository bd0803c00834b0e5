"""`unused-input`: a derivative is asked for with respect to a tensor that the output was not computed from."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from autofix_transforms.analysis import names
from autofix_transforms.differentiate_base import differentiate_base, inputs_of

from autofix.flow.losing import ends_behind
from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations import reconnect


def option(context: Context, reading: Reading) -> Option:
    fault = context.fault
    call = context.code.backward_call(fault.stack) or context.place(fault.stack)
    made = [context.place(stack).value for stack in fault.suspects if stack]
    # Before Python 3.11 a position is a whole statement, which may take several views.
    if made and len(set(made)) == 1 and len(members := getattr(made[0].node, "elements", ())) == len(made):
        made = [made[0].at(member.value) for member in members]
    if fault.reason == "view" and made:
        message = f"{made[0].quote} is a view that the output was not computed from"
        detail = "The output came from the whole tensor. Each view of it is a new tensor, on a branch of its own."
        finding = Finding("unused-input", message, detail, made[0].span, "makes a new tensor", context.fails())
        return Option(finding, lambda: _by_the_base(call, made))

    event = context.failing_event
    ends = ends_behind(context.flow, event, partial(reconnect.is_rewrap, context)) if event else []
    unused = {use.value.identity for use in (event.uses if event else ()) if use.value.kind == "tensor"}
    ends = [end for end in ends if any(part.value.identity in unused for part in end.use.with_parts())] or ends
    if ends:
        culprit, detail, note = (
            reconnect.culprit_of(context, ends[-1]),
            reconnect.cause_of(context, ends[-1]),
            "the graph ends here",
        )
    elif made:
        culprit, detail, note = (
            made[0],
            f"It is made by {made[0].quote}, apart from the forward pass.",
            "makes a new tensor",
        )
    else:
        culprit, detail, note = call, "No operation on the way to the output has read it.", "asks for its gradient"
    which = listed(str(place + 1) for place in fault.places[:4])
    message = f"the output of this derivative does not depend on its input {which}"
    finding = Finding("unused-input", message, detail, culprit.span, note, () if culprit is call else context.fails())

    def candidates() -> Iterator[Candidate]:
        if changes := reconnect.changes(context, ends[-1:]):
            title = f"keep the graph on {lines(place for place, _ in changes)}"
            yield candidate(title, changes, "the derivative is meant to go through there")

    return Option(finding, candidates)


def _by_the_base(call: Place, views: list[Place]) -> Iterator[Candidate]:
    bases = {names.dotted(names.root(view.node)) for view in views}
    base = bases.pop() if len(bases) == 1 else None
    if base and inputs_of(call.node) and all(view.scope is call.scope and view.text.startswith(base) for view in views):
        rewrite = differentiate_base(call.source, call.node, base, [view.text[len(base) :] for view in views])
        assumes = f"the derivative is meant for those elements of `{base}`"
        yield candidate(f"differentiate by `{base}`, and take the views of its gradient", [(call, rewrite)], assumes)
