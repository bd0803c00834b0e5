# expect: undecided hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1, bias=False)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
spread = net.weight.exp()  #-
for epoch in range(2):
    penalty = spread.square().sum()  #-
    for step in range(3):
        penalty = net.weight.exp().square().sum()  #+
        opt.zero_grad()
        (net(torch.randn(4, 3)).square().mean() + 0.1 * penalty).backward()
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
