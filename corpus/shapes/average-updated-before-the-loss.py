# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
centre = torch.zeros(2)
for step in range(5):
    z = net(torch.randn(4, 3))
    centre = 0.8 * centre + 0.2 * z.mean(0)  #-
    centre = 0.8 * centre + 0.2 * z.mean(0).detach()  #+
    opt.zero_grad()
    (z - centre).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
