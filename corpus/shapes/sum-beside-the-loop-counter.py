# expect: accumulator
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(2, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.02)
rows = torch.randn(20, 2)
loss, t = 0, 0
while t < 20:
    loss += (net(rows[t]) - rows[t].sum()).square().sum()
    t += 1
    if t % 4:
        continue
    opt.zero_grad()
    loss.backward()
    opt.step()
    loss = 0  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
