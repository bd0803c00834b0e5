# expect: inplace-operator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    chance = net(torch.rand(5, 2)).sigmoid()
    payout = chance
    payout *= 9  #-
    payout = payout * 9  #+
    opt.zero_grad()
    (payout - (1 - chance).sqrt()).mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
