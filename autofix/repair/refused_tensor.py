"""`inference-tensor` and `attached-copy`: torch refuses a tensor for the way that it was made."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms
from autofix_transforms.cut import detach_value, detached

from autofix.flow.slices import feeding
from autofix.model.edit import Candidate, Option
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.operations.reconnect import switch_of


def inference(context: Context, reading: Reading) -> Option:
    failing = context.failing_event
    behind = sorted(
        feeding(context.flow, [*failing.ancestry, *failing.with_callees()]) if failing else (),
        key=lambda event: -event.order,
    )
    switches = dict.fromkeys(filter(None, (switch_of(context, event) for event in behind if not event.records)))
    headers = (switch.at(getattr(switch.header.node, "func", switch.header.node)) for switch in switches)
    modes = [header for header in headers if header.text.endswith("inference_mode")]
    culprit = modes[0] if modes else context.place(context.fault.stack)
    finding = Finding(
        kind="inference-tensor",
        message="a tensor that was made in inference mode is used in training",
        detail="Such a tensor has no version counter, so autograd cannot save it and nothing may change it later.",
        culprit=culprit.span,
        culprit_note="makes it" if modes else "fails here",
        related=context.fails() if modes else (),
    )

    def candidates() -> Iterator[Candidate]:
        for chosen in [*([mode] for mode in modes), modes]:
            changes = [(mode, _as_no_grad(mode)) for mode in chosen]
            yield candidate(
                f"use `no_grad` on {lines(chosen)}", changes, "that code is only meant to run without gradients"
            )

    return Option(finding, candidates)


def _as_no_grad(mode: Place) -> edits.Rewrite:
    torch, importing = statements.torch_name(mode.source)
    return [*importing, *edits.replace(mode.source, mode.node, f"{torch}.no_grad")]


def attached_copy(context: Context, reading: Reading) -> Option:
    fault = context.fault
    holding = [use for node in fault.graph.roots for use in context.flow.holding(node)]
    stored = [use for use in holding if use.event.stores and not use.around and use.form != "target"]
    values = {context.place_of(use): use.value.shape or () for use in stored if use.value.kind != "other"}
    culprit = next(iter(values), None) or context.place(next(filter(None, fault.suspects), fault.stack))
    copying = context.place(fault.stack)
    finding = Finding(
        kind="attached-copy",
        message=f"{copying.quote} meets a tensor that still has its graph",
        detail=f"{culprit.subject} is kept as it was computed, and only a tensor without a graph can be deep-copied.",
        culprit=culprit.span,
        culprit_note="keeps its graph",
        related=context.fails(),
    )

    def candidates() -> Iterator[Candidate]:
        assumes = "no gradient is meant to go through the copy"
        changes = [
            (value, detach_value(value.source, value.node, context.style, shape)) for value, shape in values.items()
        ]
        yield candidate(f"detach where it is stored, on {lines(values)}", changes, assumes)
        for given in map(copying.at, forms.operands(copying.value.node)[:1]):
            shapes = [use.value.shape for use in context.uses_of(given)]
            if shapes and shapes[-1] is not None:
                yield candidate(
                    "detach what is copied",
                    [(given, detach_value(given.source, given.node, context.style, shapes[-1]))],
                    assumes,
                )
        held = {
            each.text
            for each in context.variables("tensor", depth=len(fault.stack) - 1)
            if each.node in fault.graph.roots and each.path[1:]
        }
        added = statements.written(*(f"{name} = {detached(name, (), context.style)}" for name in sorted(held)))
        yield candidate(
            "detach it before the copy",
            [(copying, statements.insert_before(copying.source, copying.statement, added))],
            assumes,
        )

    return Option(finding, candidates)
