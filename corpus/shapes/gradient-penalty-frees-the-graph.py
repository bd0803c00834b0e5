# expect: shared-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    x = torch.randn(4, 3, requires_grad=True)
    loss = net(x).square().mean()
    (slope,) = torch.autograd.grad(loss, x)  #-
    (slope,) = torch.autograd.grad(loss, x, retain_graph=True)  #+
    opt.zero_grad()
    (loss + net(x + slope.sign()).square().mean()).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
