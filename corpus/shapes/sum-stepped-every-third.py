# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
total = 0
count = 0
for step in range(12):
    total = total + (net(torch.randn(2, 3)) - 1).square().mean()
    count += 1
    if step % 3 == 2:
        opt.zero_grad()
        (total / count).backward()
        opt.step()
        print(total.item())
        total, count = 0, 0  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
