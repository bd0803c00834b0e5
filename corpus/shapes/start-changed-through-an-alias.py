# expect: undecided accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(1, 1), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
start = torch.ones(1)
for step in range(5):
    x = start  #-
    x = start.clone()  #+
    for t in range(3):
        x += 0.1 * net(torch.rand(1))
    opt.zero_grad()
    x.square().sum().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
