# expect: healthy
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(1, 6), nn.Tanh(), nn.Linear(6, 1))
opt = torch.optim.LBFGS(net.parameters(), lr=0.3, max_iter=4)
x = torch.linspace(0, 1, 10).view(-1, 1).requires_grad_()


def closure():
    opt.zero_grad()
    u = net(x)
    (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
    loss = (slope + u).square().mean() + (u[0] - 1).square().sum()
    loss.backward()
    return loss


for step in range(5):
    opt.step(closure)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
