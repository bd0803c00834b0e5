# expect: inplace-operator
import torch
import torch.utils.checkpoint
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def block(rows):
    hidden = net[1](net[0](rows))
    hidden *= 2  #-
    hidden = hidden * 2  #+
    return net[2](hidden)


for step in range(8):
    opt.zero_grad()
    (torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False) - y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
