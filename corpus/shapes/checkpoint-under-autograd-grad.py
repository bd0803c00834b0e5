# expect: reentrant-checkpoint
import torch
import torch.utils.checkpoint
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def loss():
    return (net(x) - y).square().mean()


for step in range(8):
    points = x.clone().requires_grad_()
    height = torch.utils.checkpoint.checkpoint(net, points, use_reentrant=True)  #-
    height = net(points)  #+
    opt.zero_grad()
    (torch.autograd.grad(height.sum(), points, create_graph=True)[0].square().mean() + loss()).backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
