# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    net(torch.randn(4, 3)).square().mean().backward()
    opt.step()
    for p in net.parameters():
        p.grad *= 0.5
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
