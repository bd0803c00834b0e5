# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleList([nn.Sequential(nn.Linear(2, 2), nn.Tanh()) for _ in range(2)])
first, second = (torch.optim.SGD(part.parameters(), lr=0.1) for part in net)
balance = 0.5
for step in range(5):
    x = torch.rand(5, 2)
    real = net[0](x).square().mean()
    first.zero_grad()
    (real - balance * net[0](net[1](x).detach()).square().mean()).backward()
    first.step()
    fake = net[0](net[1](x)).square().mean()
    second.zero_grad()
    fake.backward()
    second.step()
    balance = balance + 0.1 * (real - fake)  #-
    balance = balance + 0.1 * (real - fake).detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
