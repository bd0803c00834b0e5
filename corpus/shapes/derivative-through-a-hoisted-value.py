# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
x = torch.rand(6, 1, requires_grad=True)
envelope = x * (1 - x)  #-
for step in range(5):
    envelope = x * (1 - x)  #+
    (slope,) = torch.autograd.grad((envelope * net(x)).sum(), x, create_graph=True)
    opt.zero_grad()
    (slope - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
