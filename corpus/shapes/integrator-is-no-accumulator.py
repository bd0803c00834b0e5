# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(1, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
position = 0.0
for step in range(6):
    position = position + 0.1 * net(torch.randn(1)).sum()
    loss = (position - 1) ** 2
    opt.zero_grad()
    loss.backward()
    opt.step()
    position = position.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
