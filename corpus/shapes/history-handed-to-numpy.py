# expect: needs-detach
import numpy as np
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def mean_of(values):
    return np.mean(values)


history = []
for step in range(4):
    opt.zero_grad()
    loss = net(torch.rand(5, 2)).square().mean()
    loss.backward()
    opt.step()
    history.append(loss)  #-
    history.append(loss.item())  #+
print(mean_of([1, 2]), f"{mean_of(history):.6f}")
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
