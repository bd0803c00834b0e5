# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


class Reverse(torch.autograd.Function):
    forward = staticmethod(lambda ctx, value: value.view_as(value))
    backward = staticmethod(lambda ctx, gradient: -0.1 * gradient)


class Spike(torch.autograd.Function):
    forward = staticmethod(lambda ctx, value: (value > 0).to(value.dtype))
    backward = staticmethod(lambda ctx, gradient: gradient)


class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, value: 2 * value)
    backward = staticmethod(lambda ctx, gradient: 2 * gradient)


for step in range(8):
    opt.zero_grad()
    (Double.apply(net[2](Spike.apply(Reverse.apply(net[0](x))))) - y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
