# expect: cut-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
grid = torch.rand(6, 2)  #-
grid = torch.rand(6, 2, requires_grad=True)  #+
for step in range(4):
    height = net(grid)
    (slope,) = torch.autograd.grad(height, grid, torch.ones_like(height), create_graph=True)
    opt.zero_grad()
    (slope - height).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
