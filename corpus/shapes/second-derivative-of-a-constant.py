# expect: cut-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    x = torch.rand(5, 2, requires_grad=True)
    (slope,) = torch.autograd.grad(net(x).sum(), x, retain_graph=True)  #-
    (slope,) = torch.autograd.grad(net(x).sum(), x, retain_graph=True, create_graph=True)  #+
    (bend,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
    opt.zero_grad()
    (bend + net(x)).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
