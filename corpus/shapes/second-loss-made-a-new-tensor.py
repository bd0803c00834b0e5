# expect: undecided cut-graph
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def loss():
    return (net(x) - y).square().mean()


for step in range(8):
    opt.zero_grad()
    loss().backward()
    torch.tensor(net(-x).square().mean().item(), requires_grad=True).backward()  #-
    net(-x).square().mean().backward()  #+
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
