# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Linear(3, 3), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
opt_g, opt_d = (torch.optim.SGD(net[name].parameters(), lr=0.1) for name in "gd")
for step in range(12):
    fake = net["g"](torch.randn(4, 3))
    opt_g.zero_grad()
    (fake.square().mean() - 0.1 * net["d"](fake).mean()).backward()
    opt_g.step()
    opt_d.zero_grad()
    if step >= 8:
        net["d"](fake.detach()).square().mean().backward()
    opt_d.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
