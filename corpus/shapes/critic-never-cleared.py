# expect: undecided missing-zero-grad
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Linear(3, 3), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
opt_g, opt_d = (torch.optim.SGD(net[name].parameters(), lr=0.1) for name in "gd")
for step in range(6):
    fake = net["g"](torch.randn(4, 3))
    opt_d.zero_grad()  #+
    net["d"](torch.randn(4, 3)).mean().neg().backward()
    net["d"](fake.detach()).mean().backward()
    opt_d.step()
    opt_g.zero_grad()
    (-net["d"](fake).mean()).backward()
    opt_g.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
