# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.2), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
nodes = torch.randn(8, 3)
for epoch in range(3):
    scores = net(nodes)  #-
    for rows in torch.arange(8).split(4):
        opt.zero_grad()
        scores = net(nodes)  #+
        (scores[rows] - 1).square().mean().backward()
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
