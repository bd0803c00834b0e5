# expect: undecided needs-detach
import numpy as np
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    angle = net(torch.rand(5, 2))
    opt.zero_grad()
    (angle.square() + np.sin(angle)).mean().backward()  #-
    (angle.square() + torch.sin(angle)).mean().backward()  #+
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
