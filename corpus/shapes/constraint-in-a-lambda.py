# expect: inplace-leaf
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
project = lambda: net[2].weight.clamp_(min=0)
for step in range(4):
    opt.zero_grad()
    (net(torch.rand(5, 2)) - 1).square().mean().backward()
    opt.step()
    project()  #-
    with torch.no_grad():  #+
        project()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
