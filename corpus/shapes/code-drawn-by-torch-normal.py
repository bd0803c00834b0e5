# expect: undecided cut-graph
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    mean = net[0](x)
    code = torch.normal(mean, mean.sigmoid())  #-
    code = mean + mean.sigmoid() * torch.randn_like(mean)  #+
    opt.zero_grad()
    ((net[2](code) - y).square().mean() + mean.square().mean()).backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
