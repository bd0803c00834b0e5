"""The errors of autograd and its companions, by words in their messages."""

from __future__ import annotations

from typing import Iterator

SYMPTOMS = (
    ("modified by an inplace operation", "overwritten"),
    ("through the graph a second time", "freed"),
    ("does not require grad and does not have a grad_fn", "no-graph"),
    ("of the differentiated Tensors does not require grad", "unmarked"),
    ("leaf Variable that requires grad is being used in an in-place", "leaf-write"),
    ("leaf Variable that requires grad has been used in an in-place", "leaf-write"),
    ("is a view and is being modified inplace", "view-write"),
    ("is a view and its base or another view of its base has been modified", "view-write"),
    ("A view was created in no_grad mode and is being modified inplace", "view-write"),
    ("out=... arguments don't support automatic differentiation", "out-write"),
    ("can't optimize a non-leaf Tensor", "non-leaf"),
    ("Can't call numpy() on Tensor that requires grad", "numpy"),
    ("implicitly created only for scalar outputs", "non-scalar"),
    ("appears to not have been used in the graph", "unused-input"),
    ("support the deepcopy protocol", "deepcopy"),
    ("Inference tensors cannot be saved for backward", "inference"),
    ("inference tensor outside InferenceMode", "inference"),
    ("Inference tensors do not track version counter", "inference"),
    ("Expected to have finished reduction", "unreduced"),
    ("Expected to mark a variable ready only once", "ready-twice"),
    ("checkpoint is incompatible with .grad()", "reentrant"),
    ("Checkpointing is not compatible with .grad()", "reentrant"),
)
MISUSES = (
    ("only change requires_grad flags of leaf variables", "flag-on-result"),
    ("ensors of floating point", "integer"),
    ("register a hook on a tensor that doesn't require gradient", "no-gradient-to-watch"),
    ("can't retain_grad on Tensor that has requires_grad=False", "no-gradient-to-watch"),
    ("cannot resize variables that require grad", "resize"),
    ("Can't detach views in-place", "detach-view"),
    ("is not differentiable with respect to argument", "fixed-argument"),
    ("derivative for aten::_scaled_dot_product", "attention-twice"),
    ("derivative for _cudnn_rnn_backward", "rnn-twice"),
    ("cudnn RNN backward can only be called in training mode", "rnn-in-eval"),
    ("derivative for ", "no-derivative"),
    ("Mismatch in shape: grad_output", "grad-outputs"),
    ("only for real scalar outputs", "complex-loss"),
    ("` cannot be empty", "no-inputs"),
    ("' argument to backward() cannot be empty", "no-inputs"),
    ("optimizer got an empty parameter list", "no-parameters"),
    ("attempting to assign a gradient", "assigned-gradient"),
    ("assigned grad has data of a different", "assigned-gradient"),
    ("(torch.nn.Parameter or None expected)", "assigned-parameter"),
    ("refusing to serialize non-leaf tensor", "sent-with-graph"),
    ("must implement either the backward or vjp", "no-backward"),
    ("returned a gradient different than None", "gradient-for-non-tensor"),
    ("returned an incorrect number of gradients", "gradient-count"),
    ("returned an invalid gradient at index", "gradient-shape"),
    ("differentiate twice a function that was marked", "once-differentiable"),
    ("Legacy autograd function", "legacy-function"),
    ("must override the setup_context", "no-setup-context"),
    ("none of output has requires_grad=True", "needless-checkpoint"),
    ("A different number of tensors was saved", "recomputed-otherwise"),
    ("Recomputed values for the following tensors", "recomputed-otherwise"),
    ("unscale_() has already been called", "unscaled-twice"),
    ("unscale_() is being called after step()", "unscaled-late"),
    ("step() has already been called since the last update()", "no-scaler-update"),
    ("Attempting to unscale FP16 gradients", "half-parameters"),
    ("No inf checks were recorded", "nothing-to-unscale"),
    ("did not use scaler.scale(", "unscaled-loss"),
    ("backward() called inside a functorch transform", "autograd-in-transform"),
    ("inside of a function being transformed by a functorch", "autograd-in-transform"),
    ("Expected f(*args) to return a", "transform-output"),
    ("that would mutate a captured Tensor", "write-in-transform"),
    ("vmap: inplace arithmetic", "write-in-transform"),
    ("don't yet support saved tensor hooks", "checkpoint-in-transform"),
    ("vmap: called random operation", "random-in-vmap"),
    ("vmap: It looks like you're", "value-in-vmap"),
)
"""Errors whose message names the cause. Each reason has its advice in `autofix.repair.misuse`."""
HINTS = (
    (("'NoneType'", "not NoneType", "got NoneType"), "none-grad"),
    (("nan", "NaN", "non-finite", "between 0 and 1", "infinity"), "not-finite"),
)


def classify(error: BaseException) -> tuple[str, str] | None:
    """The symptom, and for a misuse its reason."""
    if not isinstance(error, (RuntimeError, ValueError, AssertionError, TypeError)):
        return None
    text = str(error)
    found = [(symptom, "") for words, symptom in SYMPTOMS if words in text]
    found += [("misuse", reason) for words, reason in MISUSES if words in text]
    return found[0] if found else None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def fault_behind(shown: BaseException | None) -> tuple[BaseException, str, str] | None:
    """The earliest of autograd's errors in its chain, with the symptom and the reason."""
    for error in reversed(list(_chain(shown))):
        found = classify(error)
        if found and error.__traceback__ and "Traceback (most recent" not in str(error):
            return (error, *found)
    return None


def hint(error: BaseException) -> str | None:
    """What another error may come from. A further run must show that."""
    return next((symptom for signs, symptom in HINTS if any(words in str(error) for words in signs)), None)
