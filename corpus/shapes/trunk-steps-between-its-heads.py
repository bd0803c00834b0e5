# expect: undecided early-step
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleList([nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 3)), nn.Linear(3, 1), nn.Linear(3, 1)])
opts = [torch.optim.SGD(part.parameters(), lr=0.1) for part in net]
for step in range(4):
    net.zero_grad()
    code = net[0](torch.rand(5, 2))
    first, second = net[1](code).square().mean(), (net[2](code) - 1).square().mean()
    first.backward(retain_graph=True)
    second.backward()  #+
    opts[0].step()
    second.backward()  #-
    opts[1].step()
    opts[2].step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
