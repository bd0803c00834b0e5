# expect: undecided cut-term
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    points = x.clone().requires_grad_()
    height = net(points)
    slope = torch.autograd.grad(height.sum(), points, retain_graph=True)[0]  #-
    slope = torch.autograd.grad(height.sum(), points, create_graph=True)[0]  #+
    opt.zero_grad()
    (slope[:, :1] - height + y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
