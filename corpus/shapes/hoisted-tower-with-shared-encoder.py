# expect: undecided hoisted
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 4))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
items = torch.randn(5, 3)
catalogue = net(items)  #-
for step in range(6):
    catalogue = net(items)  #+
    loss = F.cross_entropy(net(torch.randn(5, 3)) @ catalogue.t(), torch.arange(5))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
