# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


class Coarse(torch.autograd.Function):
    forward = staticmethod(lambda ctx, value: (7 * value / value.abs().max()).round() * value.abs().max() / 7)
    backward = staticmethod(lambda ctx, gradient: gradient)


for step in range(8):
    opt.zero_grad()
    (Coarse.apply(net(x)) - y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
