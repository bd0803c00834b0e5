# expect: inplace-operator
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(8, 3), torch.randn(8, 1)
net = nn.Linear(3, 1)
opt = torch.optim.LBFGS(net.parameters(), lr=0.1, max_iter=3)


def closure():
    opt.zero_grad()
    out = torch.sigmoid(net(x))
    out -= 0.5  #-
    out = out - 0.5  #+
    loss = (out - y).square().mean()
    loss.backward()
    return loss


for step in range(3):
    opt.step(closure)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
