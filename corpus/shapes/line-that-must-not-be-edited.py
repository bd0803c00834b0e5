# expect: explained
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
scaled = net.weight.exp()  # autofix: ignore
for step in range(5):
    opt.zero_grad()
    (scaled - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
