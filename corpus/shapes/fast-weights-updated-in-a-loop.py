# expect: inplace-leaf
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.05)
for task in range(6):
    x = torch.randn(10, 3)
    y = x @ torch.randn(3, 1)
    fast = list(net.parameters())
    slopes = torch.autograd.grad(F.mse_loss(F.linear(x[:5], *fast), y[:5]), fast, create_graph=True)
    for w, g in zip(fast, slopes):  #-
        w -= 0.1 * g  #-
    fast = [w - 0.1 * g for w, g in zip(fast, slopes)]  #+
    opt.zero_grad()
    F.mse_loss(F.linear(x[5:], *fast), y[5:]).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
