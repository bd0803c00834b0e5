# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Linear(3, 3), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
g, d = net.values()
opt_g, opt_d = torch.optim.SGD(g.parameters(), lr=0.1), torch.optim.SGD(d.parameters(), lr=0.1)
for step in range(5):
    fake = g(torch.randn(4, 3))
    loss_g = -d(fake).mean()
    opt_g.zero_grad()  #+
    loss_g.backward()  #+
    opt_d.zero_grad()
    d(fake.detach()).square().mean().backward()
    opt_d.step()
    with torch.no_grad():
        score = d(torch.ones(3)).item()
    opt_g.zero_grad()  #-
    loss_g.backward()  #-
    opt_g.step()
    print(score)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
