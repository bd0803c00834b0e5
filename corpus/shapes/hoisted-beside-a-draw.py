# expect: undecided hoisted
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
noisy = net.weight.exp() * torch.randn(1, 3)  #-
noise = torch.randn(1, 3)  #+
for step in range(6):
    noisy = net.weight.exp() * noise  #+
    loss = (F.linear(torch.randn(4, 3), noisy, net.bias) - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
