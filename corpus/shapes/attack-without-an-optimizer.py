# expect: inplace-leaf
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
delta = torch.zeros(2, 3, requires_grad=True)
x = torch.randn(2, 3)
for step in range(5):
    net(x + delta).square().sum().backward()
    delta += 0.1 * delta.grad.sign()  #-
    delta.clamp_(-0.25, 0.25)  #-
    delta.data = (delta + 0.1 * delta.grad.sign()).clamp(-0.25, 0.25).detach()  #+
    delta.grad.zero_()
print(net(x + delta).sum().item())
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
