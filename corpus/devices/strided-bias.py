# expect: inplace-operator
import torch
from on_device import DEVICE
from torch import nn


class Biased(torch.autograd.Function):
    """As memory-efficient attention does, it insists on the padded strides that it has saved."""

    @staticmethod
    def forward(ctx, scores, bias):
        ctx.save_for_backward(scores, bias)
        return scores * bias

    @staticmethod
    def backward(ctx, gradient):
        scores, bias = ctx.saved_tensors
        assert bias.stride() == (0, 8, 1), "the bias is not correctly aligned"
        return gradient * bias, gradient * scores


torch.manual_seed(0)
net, table = nn.Linear(5, 5).to(DEVICE), nn.Parameter(torch.randn(5, 5).to(DEVICE))
opt = torch.optim.SGD([*net.parameters(), table], lr=0.1)
x = torch.randn(3, 5, 5).to(DEVICE)
for step in range(6):
    opt.zero_grad()
    bias = nn.functional.pad(table, (0, 3))[:, :5].expand(3, 5, 5)
    y = torch.sigmoid(Biased.apply(net(x), bias))
    y += 1 #-
    y = y + 1 #+
    y.pow(2).mean().backward()
    opt.step()
print(table.norm().item())
