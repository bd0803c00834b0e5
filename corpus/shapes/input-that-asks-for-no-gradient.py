# expect: none-grad
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    probe = x.clone()  #-
    probe = x.clone().requires_grad_()  #+
    (net(probe) - y).square().mean().backward()
    (net(x + 0.1 * probe.grad.sign()) - y).square().mean().backward()
    opt.step()
    opt.zero_grad()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
