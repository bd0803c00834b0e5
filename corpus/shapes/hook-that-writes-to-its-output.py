# expect: inplace-method
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def shift(layer, given, made):
    made.sub_(0.5)  #-
    return made - 0.5  #+


net[1].register_forward_hook(shift)
for step in range(4):
    opt.zero_grad()
    (net(torch.rand(5, 2)) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
