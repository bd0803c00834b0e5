# expect: undecided accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(1, 1), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
predictions = torch.zeros(3)  #-
for step in range(5):
    predictions = torch.zeros(3)  #+
    for t in range(3):
        predictions[t] += net(torch.rand(1)).sum()
    opt.zero_grad()
    (predictions - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
