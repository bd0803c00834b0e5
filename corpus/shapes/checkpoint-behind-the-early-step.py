# expect: early-step
import copy

import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Linear(3, 3), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
g, d = net.values()
opt_g, opt_d = torch.optim.SGD(g.parameters(), lr=0.1), torch.optim.SGD(d.parameters(), lr=0.1)


def evaluate():
    with torch.no_grad():
        return d(torch.ones(3)).item()


best = 9.0
for step in range(5):
    fake = g(torch.randn(4, 3))
    loss_g = -d(fake).mean()
    opt_g.zero_grad()  #+
    loss_g.backward()  #+
    opt_d.zero_grad()
    d(fake.detach()).square().mean().backward()
    opt_d.step()
    score = evaluate()
    if score < best:
        best, kept = score, copy.deepcopy(d.state_dict())
    opt_g.zero_grad()  #-
    loss_g.backward()  #-
    opt_g.step()
d.load_state_dict(kept)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
