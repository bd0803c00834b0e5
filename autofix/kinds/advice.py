"""What to do about each kind of fault, in a sentence, for a finding that has no repair."""

from __future__ import annotations

from collections.abc import Mapping

ADVICE: Mapping[str, str] = {
    "inplace-flag": "Build that layer with `inplace=False`, or hand it a `.clone()` of its input.",
    "inplace-operator": "Spell the operation out, as in `x = x + y`, so that it makes a new tensor.",
    "inplace-method": "Use the form of the operation that returns a new tensor, or let it write to a `.clone()`.",
    "inplace-index": "Assign into a `.clone()` of the tensor, or build the result with `torch.where` or `torch.stack`.",
    "inplace-view": "Compute a new tensor from the piece, or take the piece as a slice if the whole must change too.",
    "inplace-buffer": "Give the reader a `.clone()` of the tensor, or move the write to after `backward()`.",
    "inplace-leaf": "Make the write under `torch.no_grad()` if it is meant to last, and otherwise make a new tensor.",
    "early-step": "Step only after the last backward call that needs these weights, or redo the forward pass after it.",
    "shared-graph": "Call `backward()` once on the sum of the losses, or keep the graph in all but the last call.",
    "missing-detach": "Call `.detach()` on the value where it enters the loss that should not train its maker.",
    "accumulator": "Start the sum or the list afresh after each update.",
    "carried-state": "Between updates, `.detach()` the state to keep its value, or start it afresh.",
    "frozen-input": "Compute the value under `torch.no_grad()`, or `.detach()` it where it is made.",
    "old-value": "Take the snapshot under `torch.no_grad()`, or `.detach()` it where it is taken.",
    "hoisted": "Compute the value again from its inputs for each step, or `.detach()` it if it is meant to stay fixed.",
    "derived-in-init": "Compute the value in `forward`, so that it follows the parameters.",
    "non-leaf": "Finish the starting value first, and hand the optimizer `value.detach().requires_grad_()`.",
    "cut-graph": "Keep gradients on, and use only differentiable tensor operations from the weights to the loss.",
    "needs-detach": "Detach the tensor before NumPy gets it or, if the result is part of a loss, stay in torch.",
    "non-scalar": "Reduce the loss to one number with `.mean()` or `.sum()` before `backward()`.",
    "kept-graph": "Keep `loss.item()` or `loss.detach()` for the log, not the loss itself.",
    "missing-zero-grad": "Call `zero_grad()` once for each step, before the backward pass or right after the step.",
    "dead-optimizer": "Build the optimizer from the parameters that the loss uses, and clear them only after the step.",
    "leaked-gradient": "Pass `inputs=` to that backward call, with the parameters that its loss is meant to train.",
    "unknown": "Run it with a fixed seed and without `torch.compile` or TorchScript, so that the cause can be traced.",
}
