# expect: undecided cut-term
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))


def loss():
    return (net(x) - y).square().mean()


for step in range(8):
    decay = net[0].weight.data.square().sum()  #-
    decay = net[0].weight.square().sum()  #+
    net.zero_grad()
    (loss() + decay).backward()
    with torch.no_grad():
        for weight in net.parameters():
            weight -= 0.1 * weight.grad
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
