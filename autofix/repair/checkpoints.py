"""`reentrant-checkpoint` and `ddp-unused`: a wrapper of torch's needs another argument."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from autofix_transforms.analysis import forms
from autofix_transforms.set_argument import set_flag

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.repair.code import Place, candidate, lines
from autofix.repair.context import Context


def _places(context: Context, stacks: Iterable[Stack]) -> list[Place]:
    return list(dict.fromkeys(context.place(stack).value for stack in stacks if stack))


def _not_reentrant(calls: list[Place]) -> Iterator[Candidate]:
    own = [call for call in calls if forms.is_call(call.node) and call.calls("checkpoint", "checkpoint_sequential")]
    changes = [(call, set_flag(call.source, call.node, "use_reentrant", False)) for call in own]
    yield candidate(
        f"pass `use_reentrant=False` on {lines(own)}", changes, "the checkpoint is only meant to save memory"
    )


def blind(context: Context, reading: Reading) -> Option:
    weights = context.fault.weights or tuple(each for each in context.run.tally.weights if each.end == "checkpoint")
    calls = _places(context, (weight.ends_at for weight in weights)) or [context.place(context.fault.stack)]
    finding = Finding(
        kind="reentrant-checkpoint",
        message=f"the checkpoint sends no gradient to {context.weight_names(weights)}",
        detail="A reentrant checkpoint records nothing unless an input requires a gradient, whatever it trains inside.",
        culprit=calls[0].span,
        culprit_note="no input requires a gradient",
        related=() if context.fault.weights else context.fails(),
    )
    return Option(finding, lambda: _not_reentrant(calls))


def reentrant(context: Context, reading: Reading) -> Option:
    calls = _places(context, context.run.tally.checkpoint_stacks)
    is_parallel = context.fault.symptom == "ready-twice"
    finding = Finding(
        kind="reentrant-checkpoint" if calls else "misuse",
        message=(
            "`DistributedDataParallel` gets a parameter's gradient twice in one backward pass"
            if is_parallel
            else "a reentrant checkpoint cannot give the gradient of chosen inputs"
        ),
        detail=(
            "A reentrant checkpoint runs a backward pass of its own, which adds to `.grad` at once."
            if calls
            else "That happens where a parameter is also used outside the wrapped module's `forward`."
        ),
        culprit=(calls[0] if calls else context.place(context.fault.stack)).span,
        culprit_note="is reentrant" if calls else "fails here",
        related=context.fails() if calls else (),
        advice="" if calls else "Use the parameters only inside `forward`, or pass `static_graph=True`.",
    )
    return Option(finding, lambda: _not_reentrant(calls))


def unreduced(context: Context, reading: Reading) -> Option:
    tally = context.run.tally
    trained = [weight for weight in tally.weights if weight.is_trainable and weight.module]
    most = max((weight.reached for weight in trained), default=0)
    unused = [weight for weight in trained if weight.reached < most]
    calls = _places(context, tally.parallel_stacks)
    when = "no gradient" if not any(weight.reached for weight in unused) else "a gradient only in some iterations"
    finding = Finding(
        kind="ddp-unused",
        message=f"there is {when} for {context.weight_names(unused)}, and `DistributedDataParallel` waits for one",
        detail="It averages the gradients once every parameter has its own, so that iteration never finishes.",
        culprit=(calls[0] if calls else context.place(context.fault.stack)).span,
        culprit_note="expects a gradient for every parameter",
        related=(
            *context.related("made", unused[0].stack if unused else (), "takes no part in the loss"),
            *context.fails(),
        ),
    )

    def candidates() -> Iterator[Candidate]:
        changes = [(call, set_flag(call.source, call.node, "find_unused_parameters", True)) for call in calls]
        assumes = "those parameters are meant to go without a gradient there"
        yield candidate(f"pass `find_unused_parameters=True` on {lines(calls)}", changes, assumes)

    return Option(finding, candidates)
