# expect: inplace-leaf
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(8, 3), torch.randn(8, 1)
net = nn.Linear(3, 1)
opt = torch.optim.Adam(net.parameters(), lr=0.05)


def closure():
    opt.zero_grad()
    net.weight.clamp_(-0.2, 0.2)  #-
    with torch.no_grad():  #+
        net.weight.clamp_(-0.2, 0.2)  #+
    loss = (net(x) - y).square().mean()
    loss.backward()
    return loss


for step in range(5):
    opt.step(closure)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
