# expect: inplace-flag
import torch
from torch import nn

torch.manual_seed(1)


def block(n, inplace):
    return nn.Sequential(nn.Linear(n, n), nn.Sigmoid(), nn.Dropout(0.2, inplace))


net = nn.Sequential(block(3, True), nn.Linear(3, 1))  #-
net = nn.Sequential(block(3, False), nn.Linear(3, 1))  #+
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    opt.zero_grad()
    net(torch.randn(4, 3)).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
