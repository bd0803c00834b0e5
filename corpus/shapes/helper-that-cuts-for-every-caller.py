# expect: undecided cut-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def spread(x):
    return net(x).std().data  #-
    return net(x).std()  #+


for step in range(4):
    x = torch.rand(5, 2)
    opt.zero_grad()
    (net(x).square().mean() - spread(x)).backward()
    opt.step()
    opt.zero_grad()
    spread(x + 1).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
