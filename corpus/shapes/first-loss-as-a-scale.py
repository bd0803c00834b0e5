# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
first = None
for step in range(5):
    error = (net(torch.randn(4, 3)) - 1).square().mean()
    if first is None:
        first = error  #-
        first = error.detach()  #+
    opt.zero_grad()
    (error / first).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
