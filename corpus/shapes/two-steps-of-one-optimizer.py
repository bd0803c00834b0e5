# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    x = torch.randn(4, 3)
    out = net(x)
    opt.zero_grad()
    (out[:, 0] - 1).square().mean().backward(retain_graph=True)
    opt.step()
    opt.zero_grad()
    out = net(x)  #+
    (out[:, 1] + 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
