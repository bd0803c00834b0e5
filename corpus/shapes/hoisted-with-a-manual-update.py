# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1, bias=False)
squared = net.weight**2  #-
for step in range(6):
    squared = net.weight**2  #+
    (torch.randn(4, 3) @ squared.t() - 1).square().mean().backward()
    net.weight.data -= 0.1 * net.weight.grad
    net.weight.grad.zero_()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
