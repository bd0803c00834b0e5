# expect: hoisted
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1, bias=False)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
positive = F.softplus(net.weight)
print(positive.sum().item())


def train_step(x):
    opt.zero_grad()
    (x @ positive.t() - 1).square().mean().backward()
    opt.step()


for step in range(6):
    positive = F.softplus(net.weight)  #+
    train_step(torch.randn(4, 3))
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
