# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
seen = []
for step in range(6):
    z = net(torch.randn(2, 3))
    loss = z.square().mean()
    if seen:
        loss = loss + (z @ torch.cat(seen).t()).exp().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    seen.append(z)  #-
    seen.append(z.detach())  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
