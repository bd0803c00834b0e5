# expect: undecided old-value
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for rollout in range(3):
    now, after = torch.randn(4, 3), torch.randn(4, 3)
    target = 1 + 0.9 * net(after)  #-
    target = (1 + 0.9 * net(after)).detach()  #+
    for epoch in range(3):
        opt.zero_grad()
        (net(now) - target).pow(2).mean().backward()
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
