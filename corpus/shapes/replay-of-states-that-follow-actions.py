# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
memory = []
for step in range(8):
    state = torch.randn(2)
    after = state + net(state)
    memory.append((state, after))  #-
    memory.append((state, after.detach()))  #+
    batch = torch.stack([entry[1] for entry in memory[-3:]])
    opt.zero_grad()
    (net(batch) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
