# expect: undecided
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
value = net(torch.randn(3))
for step in range(5):
    following = net(torch.randn(3))
    loss = (1 + 0.9 * following - value).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    value = following
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
