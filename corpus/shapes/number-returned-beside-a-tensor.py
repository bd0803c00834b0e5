# expect: undecided cut-term
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def layer(rows):
    return net(rows), net[0].weight.abs().sum().log().item()  #-
    return net(rows), net[0].weight.abs().sum().log()  #+


for step in range(8):
    guess, volume = layer(x)
    opt.zero_grad()
    ((guess - y).square().mean() - volume).backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
