# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
total = 0
for step in range(1, 7):
    opt.zero_grad()
    total = total + net(torch.rand(5, 2)).square().mean()
    total.backward()
    opt.step()
    total = total.detach()  #+
    if step % 3 == 0:
        print(f"{total.item() / 3:.6f}")
        total = 0
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
