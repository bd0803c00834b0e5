# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1, bias=False)
opt = torch.optim.LBFGS(net.parameters(), lr=0.1, max_iter=3)
x = torch.randn(8, 3)
positive = net.weight.exp()  #-


def closure():
    opt.zero_grad()
    positive = net.weight.exp()  #+
    loss = (x @ positive.t() - 1).square().mean()
    loss.backward()
    return loss


for step in range(4):
    opt.step(closure)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
