# expect: dead-optimizer
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)).requires_grad_(False)
opt = torch.optim.SGD(net[2].parameters(), lr=0.1)  #-
net[2] = nn.Linear(4, 1)
opt = torch.optim.SGD(net[2].parameters(), lr=0.1)  #+
for step in range(6):
    net.zero_grad()
    net(torch.randn(4, 3)).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
