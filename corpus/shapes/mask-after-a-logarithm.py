# expect: masked-nan
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    level = net(x).sigmoid() * (y > 0)
    dark = level == 0
    opt.zero_grad()
    (level.log().masked_fill(dark, 0) - y).square().mean().backward()  #-
    (level.masked_fill(dark, 1).log().masked_fill(dark, 0) - y).square().mean().backward()  #+
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
