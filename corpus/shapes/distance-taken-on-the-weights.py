# expect: inplace-leaf
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
anchors = [p.detach() + 0.1 for p in net.parameters()]
for step in range(4):
    loss = net(torch.rand(5, 2)).square().mean()
    for p, anchor in zip(net.parameters(), anchors):
        loss = loss + p.sub_(anchor).square().sum()  #-
        loss = loss + (p - anchor).square().sum()  #+
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
