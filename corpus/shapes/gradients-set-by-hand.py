# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
try:
    net.weight.numpy()
except RuntimeError:
    pass
for step in range(8):
    loss = net(torch.randn(4, 3)).square().mean()
    for p, g in zip(net.parameters(), torch.autograd.grad(loss, net.parameters())):
        p.grad = g
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
