# expect: undecided carried-state
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
previous = None
for step in range(6):
    out = net(torch.randn(2, 3))
    loss = (out - 1).square().mean()
    if previous is not None:
        loss = loss + F.mse_loss(out, previous)
    opt.zero_grad()
    loss.backward()
    opt.step()
    previous = out  #-
    previous = out.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
