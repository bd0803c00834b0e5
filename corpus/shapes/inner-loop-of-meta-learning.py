# expect: inplace-leaf
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    fast = list(net.parameters())
    grads = torch.autograd.grad(F.linear(torch.randn(4, 3), *fast).square().mean(), fast, create_graph=True)
    for i in range(len(fast)):
        fast[i] -= 0.1 * grads[i]  #-
        fast[i] = fast[i] - 0.1 * grads[i]  #+
    opt.zero_grad()
    (F.linear(torch.randn(4, 3), *fast) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
