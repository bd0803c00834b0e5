# expect: undecided old-value
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
anchors = [p.clone() for p in net.parameters()]  #-
anchors = [p.clone().detach() for p in net.parameters()]  #+
for step in range(6):
    loss = (net(torch.randn(4, 3)) - 1).square().mean()
    loss = loss + sum((p - a).square().sum() for p, a in zip(net.parameters(), anchors))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
