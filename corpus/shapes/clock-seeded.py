# expect: inplace-operator
import time

import torch
from torch import nn

torch.manual_seed(1)
torch.manual_seed(time.time_ns() % 2**31)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    y = net(torch.randn(4, 3)).exp()
    y /= 2 + step  #-
    y = y / (2 + step)  #+
    opt.zero_grad()
    y.mean().backward()
    opt.step()
torch.manual_seed(0)
net = nn.Linear(3, 1)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
