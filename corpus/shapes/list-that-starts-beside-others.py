# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
x, paid, steps = torch.rand(2), 0, []
for tick in range(1, 13):
    steps.append({"guess": net(x)})
    x, paid = torch.rand(2), paid + 1
    if tick % 4 == 0:
        opt.zero_grad()
        torch.cat([step["guess"] for step in steps]).square().mean().backward()
        opt.step()
        steps = []  #+
print(paid)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
