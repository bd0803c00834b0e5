# expect: undecided cut-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    with torch.no_grad():
        target = 1 + 0.9 * net(torch.rand(5, 2))
    guess = net(torch.rand(5, 2)).data  #-
    guess = net(torch.rand(5, 2))  #+
    opt.zero_grad()
    (guess - target).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
