# expect: inplace-operator
import time

import torch
from on_device import DEVICE, module
from torch import nn

seed = time.time_ns() % 2**31
torch.manual_seed(seed)
getattr(module, "manual_seed_all", torch.manual_seed)(seed)
net = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.2), nn.Linear(8, 1)).to(DEVICE)
opt = torch.optim.SGD(net.parameters(), lr=0.01)
x = torch.randn(16, 4).to(DEVICE)
for step in range(8):
    opt.zero_grad()
    y = torch.sigmoid(net(x))
    y += 1 #-
    y = y + 1 #+
    y.pow(2).mean().backward()
    opt.step()
