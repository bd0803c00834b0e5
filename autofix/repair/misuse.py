"""`misuse` and `wrong-backward`: faults that only their author can correct, each with its place and what to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from autofix_transforms.analysis import forms

from autofix.model.edit import Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding, Span
from autofix.repair.context import Context

REASONS: Mapping[str, tuple[str, str]] = {
    "flag-on-result": (
        "`requires_grad` is set on a computed tensor",
        "Use `x = x.detach()` to stop the gradient. To freeze a layer, set the flag on its parameters.",
    ),
    "integer": (
        "an integer tensor is asked for a gradient",
        "Convert it with `.float()` first. For token ids, take the gradient of their embeddings.",
    ),
    "no-gradient-to-watch": (
        "a hook or `retain_grad` is put on a tensor that has no gradient",
        "Do that only `if x.requires_grad`, or run this pass outside `no_grad` with an input that requires one.",
    ),
    "resize": ("a tensor that requires a gradient is resized in place", "Use `reshape`, or make a new tensor."),
    "detach-view": ("a view is detached in place", "Write `x = x.detach()`."),
    "fixed-argument": (
        "an argument that has no derivative requires a gradient",
        "Detach that argument. If it is meant to be trained, write the operation out in plain tensor operations.",
    ),
    "attention-twice": (
        "fused attention is differentiated twice",
        "Run that forward pass under `torch.nn.attention.sdpa_kernel(SDPBackend.MATH)`.",
    ),
    "rnn-twice": (
        "a cuDNN recurrent layer is differentiated twice",
        "Run that forward pass under `torch.backends.cudnn.flags(enabled=False)`.",
    ),
    "rnn-in-eval": (
        "a cuDNN recurrent layer ran in evaluation mode before a backward call",
        "Call `train()` on it before the forward pass, or run it under `torch.backends.cudnn.flags(enabled=False)`.",
    ),
    "no-derivative": (
        "this operation has no derivative",
        "Detach its input if no gradient should pass, or else build it from operations that have one.",
    ),
    "grad-outputs": (
        "the gradient that is handed in has another shape than the output",
        "Pass `torch.ones_like(output)`, or reduce the output to one number and pass none.",
    ),
    "complex-loss": ("the loss is complex", "Minimise a real number, such as `loss.abs()` or `loss.real`."),
    "no-inputs": (
        "the list of inputs to differentiate by is empty",
        "If it comes from `parameters()`, make a list of that once: a generator is empty the second time.",
    ),
    "no-parameters": (
        "the optimizer is given no parameters",
        "Keep layers in an `nn.ModuleList` and tensors in an `nn.Parameter`, and use a generator of them only once.",
    ),
    "assigned-gradient": (
        "a `.grad` is assigned that does not match its tensor",
        "Give it that tensor's shape, type and device, as with `gradient.view_as(p).to(p)`.",
    ),
    "assigned-parameter": (
        "a plain tensor is assigned to a module's parameter",
        "To set its value, call `copy_` under `torch.no_grad()`. To keep the graph, use `torch.func.functional_call`.",
    ),
    "sent-with-graph": ("a tensor is sent to another process with its graph", "Send `x.detach()`."),
    "no-backward": ("a custom function has no `backward`", "Write one, or call its code as a plain function."),
    "gradient-for-non-tensor": (
        "`backward` returns a gradient for an argument that is no tensor",
        "Return `None` in that place.",
    ),
    "gradient-count": (
        "`backward` does not return one gradient for each argument of `forward`",
        "Return one value for each, in their order, with `None` for those that need no gradient.",
    ),
    "gradient-shape": (
        "a gradient has another shape than the input that it is for",
        "In a custom `backward`, sum over what was broadcast. Otherwise do not reshape a tensor through `.data`.",
    ),
    "once-differentiable": (
        "a function marked `once_differentiable` is differentiated twice",
        "Write its `backward` in differentiable operations, and remove the decorator.",
    ),
    "legacy-function": (
        "a custom function is written in the old style",
        "Make `forward` and `backward` static methods that take `ctx`, and call `Function.apply(...)`.",
    ),
    "no-setup-context": (
        "a custom function has no `setup_context`, which `torch.func` needs",
        "Take `ctx` out of `forward`, and save tensors in a static `setup_context(ctx, inputs, output)`.",
    ),
    "needless-checkpoint": (
        "no output of a checkpointed function has a gradient",
        "Call the function directly, or remove the `detach` or `no_grad` inside it.",
    ),
    "recomputed-otherwise": (
        "a checkpointed function does something else when it runs again",
        "Let it depend only on its arguments: no counter, cache, loop variable or mode that changes in between.",
    ),
    "unscaled-twice": (
        "`unscale_` is called twice for one update",
        "Call it once, after the last backward call before the step, and `scaler.update()` after that step.",
    ),
    "unscaled-late": (
        "`unscale_` follows the step",
        "Unscale and clip before `scaler.step`, and call `scaler.update()` after it.",
    ),
    "no-scaler-update": (
        "the scaler steps an optimizer twice with no `update` in between",
        "Call `scaler.update()` once in each iteration, after all of its steps.",
    ),
    "half-parameters": (
        "the scaler is given parameters in half precision",
        "Keep trained parameters in `float32`, and let `autocast` choose the precision.",
    ),
    "nothing-to-unscale": (
        "the scaler finds no gradient to check",
        "Call `scaler.step` after a backward call that reaches that optimizer, and `scaler.update()` only after it.",
    ),
    "unscaled-loss": ("the scaler steps, but has scaled no loss", "Write `scaler.scale(loss).backward()`."),
    "autograd-in-transform": (
        "autograd's own interface is used inside a `torch.func` transform",
        "Use `torch.func.grad`, `vjp` or `jacrev` there, in place of `backward`, `requires_grad_` or `retain_grad`.",
    ),
    "transform-output": (
        "the function under `torch.func.grad` does not return one number",
        "Reduce its result, return the rest with `has_aux=True`, or use `jacrev`.",
    ),
    "write-in-transform": (
        "a tensor from outside a `torch.func` transform is changed in place inside it",
        "Make a new tensor instead. For batch norm, use evaluation mode or `track_running_stats=False`.",
    ),
    "checkpoint-in-transform": (
        "a checkpoint or a saved-tensor hook runs inside a `torch.func` transform",
        "Call the function directly there, or use `torch.autograd.grad`.",
    ),
    "random-in-vmap": (
        "random numbers are drawn inside `vmap`",
        'Pass `randomness="different"` or `"same"` to `vmap`, or switch dropout off.',
    ),
    "value-in-vmap": (
        "a tensor's value is read inside `vmap`",
        "Replace `.item()` and `if` on a tensor by tensor operations such as `torch.where`.",
    ),
}
"""By the tracer's reason: the cause, and what to do."""


def _span(context: Context, stack: Stack) -> Span:
    """A function's own position is that of its first decorator."""
    if stack[-1].precise or stack == context.fault.stack:
        return stack[-1].span
    place = context.code.place(replace(stack[-1], precise=True))
    defined = (each for each in place.source.ancestry(place.node) if forms.is_function(each))
    return next((place.at(each.name).span for each in defined if each.name.value == "backward"), stack[-1].span)


def option(context: Context, reading: Reading) -> Option:
    fault = context.fault
    cause, advice = REASONS[fault.reason]
    culprit = next(filter(None, fault.suspects), fault.stack)
    error = fault.message.strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    finding = Finding(
        kind="misuse",
        message=cause,
        detail=f"torch says: {error}.",
        culprit=_span(context, culprit),
        culprit_note="fails here" if culprit == fault.stack else "the cause",
        related=() if culprit == fault.stack else context.fails(),
        advice=advice,
    )
    return Option(finding)


def wrong_backward(context: Context, reading: Reading) -> Option:
    slope = context.wrong_slopes[0]
    name, measured = f"`{slope.name}`", f"{slope.measured:.4g}"
    claimed = "no gradient" if slope.claimed is None else f"{slope.claimed:.4g}"
    finding = Finding(
        kind="wrong-backward",
        message=f"the `backward` of {name} disagrees with its `forward`, for argument number {slope.place + 1}",
        detail=f"In one direction `forward` has a slope of {measured}, and `backward` gives {claimed}.",
        culprit=_span(context, slope.defined_at),
        culprit_note="is not the derivative",
        related=context.related("used", slope.stack, "measured at this call"),
    )
    return Option(finding)
