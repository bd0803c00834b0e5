# expect: hoisted
import functools

import torch
from torch import nn

torch.manual_seed(1)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.raw = nn.Parameter(torch.randn(3))

    @functools.cached_property  #-
    @property  #+
    def weight(self):
        return self.raw.tanh()


net = Layer()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    opt.zero_grad()
    (torch.randn(4, 3) @ net.weight - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
