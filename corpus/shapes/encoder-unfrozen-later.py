# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"enc": nn.Sequential(nn.Linear(3, 4), nn.Tanh()), "head": nn.Linear(4, 1)})
opt = torch.optim.SGD(net["head"].parameters(), lr=0.1)
x = torch.randn(6, 3)
z = net["enc"](x)  #-
for step in range(8):
    if step == 4:
        opt.add_param_group({"params": net["enc"].parameters()})
    net.zero_grad()
    z = net["enc"](x)  #+
    (net["head"](z) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
