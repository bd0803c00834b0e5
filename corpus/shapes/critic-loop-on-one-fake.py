# expect: frozen-input
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Sequential(nn.Linear(3, 3), nn.Tanh()), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
opt_g, opt_d = (torch.optim.SGD(net[name].parameters(), lr=0.1) for name in "gd")
for step in range(4):
    fake = net["g"](torch.randn(4, 3))
    for _ in range(2):
        opt_d.zero_grad()
        (net["d"](fake).mean() - net["d"](torch.randn(4, 3)).mean()).backward()  #-
        (net["d"](fake.detach()).mean() - net["d"](torch.randn(4, 3)).mean()).backward()  #+
        opt_d.step()
    opt_g.zero_grad()
    (-net["d"](fake).mean()).backward()
    opt_g.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
