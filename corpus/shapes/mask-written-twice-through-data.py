# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def masked(rows):
    net[2].weight.data *= torch.tensor([1.0, 0.0, 1.0, 1.0])
    return net(rows)


for step in range(8):
    opt.zero_grad()
    (masked(x) + masked(-x) - y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
