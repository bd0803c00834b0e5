# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Linear(3, 3), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
opt_g, opt_d = (torch.optim.SGD(net[name].parameters(), lr=0.1) for name in "gd")
for step in range(12):
    fake = net["g"](torch.randn(4, 3))
    loss_g = -net["d"](fake).mean()
    if step >= 3 and step % 2 == 0:
        opt_d.zero_grad()
        net["d"](fake.detach()).square().mean().backward()
        nn.utils.clip_grad_norm_(net["d"].parameters(), 0.1)
        opt_d.step()  #-
    opt_g.zero_grad()
    loss_g.backward()  #-
    loss_g.backward(inputs=list(net["g"].parameters()))  #+
    if step >= 3 and step % 2 == 0:  #+
        opt_d.step()  #+
    opt_g.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
