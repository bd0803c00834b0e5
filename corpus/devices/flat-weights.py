# expect: early-step
import torch
from on_device import DEVICE
from torch import nn


class Layer(torch.autograd.Function):
    """Saves what cuDNN's RNN saves: the weights, and a buffer on their storage with a version counter of its own."""

    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w, w.new_empty(0).set_(w.untyped_storage()).view(w.shape))
        return x @ w

    @staticmethod
    def backward(ctx, gradient):
        x, _, buffer = ctx.saved_tensors
        return gradient @ buffer.T, x.T @ gradient


torch.manual_seed(0)
x = torch.randn(32, 6).to(DEVICE)
encoder, w = nn.Linear(6, 4).to(DEVICE), nn.Parameter(torch.randn(4, 6).to(DEVICE))
first, second = torch.optim.SGD([w], lr=0.1), torch.optim.SGD(encoder.parameters(), lr=0.1)
for step in range(10):
    first.zero_grad()
    second.zero_grad()
    out = Layer.apply(encoder(x), w)
    squared, absolute = (out - x).pow(2).mean(), (out - x).abs().mean()
    squared.backward(inputs=[w], retain_graph=True)
    first.step() #-
    absolute.backward(inputs=list(encoder.parameters()))
    first.step() #+
    second.step()
print(encoder.weight.norm().item(), w.norm().item())
