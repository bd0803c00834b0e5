# expect: cut-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def steepness(x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(net(x).sum(), x)[0].norm().item()


@torch.no_grad()  #-
def report():
    print(f"{steepness(torch.ones(3, 2)):.6f}")


for step in range(4):
    opt.zero_grad()
    net(torch.rand(5, 2)).square().mean().backward()
    opt.step()
report()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
