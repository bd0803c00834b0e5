# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for epoch in range(6):
    opt.zero_grad()
    for count, rows in enumerate(torch.arange(16).split(2), 1):
        ((net(x[rows]) - y[rows]).square().mean() / 3).backward()
        if count % 3 == 0:
            opt.step()
            opt.zero_grad()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
