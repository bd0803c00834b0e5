# expect: inplace-leaf,missing-zero-grad
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
for step in range(8):
    (net(torch.randn(4, 3)) - 1).square().mean().backward()
    for p in net.parameters():
        p -= 0.1 * p.grad  #-
        p.data -= 0.1 * p.grad  #+
        p.grad.zero_()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
