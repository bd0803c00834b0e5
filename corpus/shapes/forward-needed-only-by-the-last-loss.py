# expect: early-step
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"f": nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3)), "d": nn.Linear(3, 1)})
f, d = net.values()
opts = {name: torch.optim.SGD(each.parameters(), lr=0.1) for name, each in net.items()}


def update(name):
    opts[name].step()
    net.zero_grad()


for step in range(5):
    x = torch.randn(4, 3)
    features = f(x)
    (features - 1).square().mean().backward(retain_graph=True)
    update("f")
    d(features.detach()).square().mean().backward()
    update("d")
    features = f(x)  #+
    F.softplus(d(features)).mean().backward()
    update("f")
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
