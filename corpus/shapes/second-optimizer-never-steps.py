# expect: undecided missing-step
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))


def loss():
    return (net(x) - y).square().mean()


first, second = (torch.optim.SGD(net[place].parameters(), lr=0.1) for place in (0, 2))
for step in range(8):
    first.zero_grad()
    second.zero_grad()
    loss().backward()
    first.step()
    second.step()  #+
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
