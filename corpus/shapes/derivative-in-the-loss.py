# expect: undecided shared-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    x = torch.rand(6, 1, requires_grad=True)
    u = net(x)
    slope = torch.autograd.grad(u, x, torch.ones_like(u))[0]  #-
    slope = torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]  #+
    loss = (slope + u - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
