# expect: inplace-method
import torch
from on_device import DEVICE
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).to(DEVICE)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    x = torch.randn(8, 4).to(DEVICE).requires_grad_()
    score = net(x)
    ones = torch.ones_like(score)
    (slope,) = torch.autograd.grad(score, x, ones, create_graph=True)
    ones.zero_() #-
    opt.zero_grad()
    slope.pow(2).mean().backward()
    opt.step()
print(net[0].weight.norm().item())
