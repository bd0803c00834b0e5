# expect: inplace-operator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Sigmoid())
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def penalty(p):
    p *= 2
    return p.square().mean()


for step in range(5):
    p = net(torch.randn(4, 3))  #-
    p = net(torch.randn(4, 3)).clone()  #+
    opt.zero_grad()
    penalty(p).backward()
    opt.step()
    print(p.sum().item())
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
