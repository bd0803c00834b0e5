"""`needs-detach`: NumPy is handed a tensor that is still part of the graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from autofix_transforms.analysis import forms, names
from autofix_transforms.cut import and_to_cpu, detach_value
from autofix_transforms.keep_graph import stay_in_torch

from autofix.flow.routes import route
from autofix.model.edit import Candidate, Option
from autofix.model.flow import Shape
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.holders import shapes


def option(context: Context, reading: Reading) -> Option:
    use = context.code.place(context.fault.stack[-1])
    finding = Finding(
        kind="needs-detach",
        message=f"{use.quote} hands NumPy a tensor that is still part of the graph",
        detail="NumPy cannot track gradients, so torch wants to be told that none are expected.",
        culprit=use.span,
        culprit_note="needs a detached tensor",
    )
    question = f"The result of {use.quote} ({use.where}) may reach a loss. Should training go back through it?"
    if reading.meaning == "trained":
        changes = [(use, stay_in_torch(use.source, call.node)) for call in use.calls("numpy") or _function(use)]
        kept = candidate(f"stay in torch on {use.where}", changes, "the loss is meant to train through this value")
        return Option(finding, lambda: [kept] if changes else [], "Yes: compute it in torch, not in NumPy.", question)

    def candidates() -> Iterator[Candidate]:
        assumes = "no gradient is meant to flow through the NumPy value"
        receivers: dict[Place, Shape] = {_receiver(call): () for call in use.calls("numpy") if not call.calls("detach")}
        for values in filter(None, (dict(list(receivers.items())[:1]), receivers)):
            yield _detaching(context, values, assumes)
        handed = [_handed(context, depth) for depth in reversed(range(len(context.fault.stack)))]
        for values in filter(None, handed):
            yield from _where_it_is_kept(context, values, assumes)
            yield _detaching(context, values, assumes)

    return Option(finding, candidates, "No: it is a constant there, and trains nothing.", question)


def _detaching(context: Context, values: Mapping[Place, Shape], assumes: str) -> Candidate:
    style = and_to_cpu(context.style) if "Tensor.cpu()" in context.fault.message else context.style
    changes = [(value, detach_value(value.source, value.node, style, shape)) for value, shape in values.items()]
    return candidate(
        f"detach {listed(value.quote for value in values)} for NumPy, on {lines(values)}", changes, assumes
    )


def _function(use: Place) -> list[Place]:
    owner = names.receiver(use.value.node)
    return [use.value] if owner and names.dotted(owner) in names.imported(use.source) else []


def _where_it_is_kept(context: Context, handed: Mapping[Place, Shape], assumes: str) -> Iterator[Candidate]:
    """A log that holds no graph is better than one that is detached when it is read."""
    kept: dict[Place, Shape] = {}
    for log in (use for place, shape in handed.items() if shape for use in context.uses_of(place)[-1:]):
        latest = max(log.value.nodes, default=0)
        found = route([use for use in context.flow.uses if latest in use.value.nodes], log)
        adding = [use for use in found if use.value.kind == "tensor" and use.event.changes]
        kept.update((context.place_of(use), ()) for use in adding[-1:])
    if kept:
        yield _detaching(context, kept, assumes)


def _receiver(call: Place) -> Place:
    """`x` in `x.cpu().numpy()`."""
    while (
        forms.is_call(call.node)
        and names.last_name(call.node.func) in ("numpy", "cpu")
        and (inner := names.receiver(call.node))
    ):
        call = call.at(inner)
    return call


def _handed(context: Context, depth: int) -> dict[Place, Shape]:
    """The tensors with a graph that one of the failing calls is given, at expressions that always give tensors."""
    failing, flow = context.failing(depth), context.flow
    event = flow.running(context.fault.stack[: depth + 1], context.now)
    if event is None:
        live = shapes(context.variables("tensor", "leaf", depth=depth))
        operands = map(failing.at, forms.operands(forms.value_of(failing.node) or failing.node))
        return {
            operand: live.get(operand.text, ())
            for operand in operands
            if names.touches(names.reads(operand.source, operand.node), live)
        }
    given = (use for other in flow.executions(event) for use in other.uses if use.value.is_live)
    leaving = (
        use for use in given if not use.around or (use.around.value.kind != "tensor" and not use.around.value.is_live)
    )
    calls = {use: context.place_of(use.around or use) for use in leaving}
    own = [use for use, call in calls.items() if call.node is failing.node] or list(calls)
    steady = [use for use in own if all(other.value.shape == use.value.shape for other in flow.repeats(use))]
    found = {context.place_of(use): use.value.shape for use in steady}
    return {place: shape for place, shape in found.items() if shape is not None and failing.holds(place)}
