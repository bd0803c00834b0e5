# expect: explained
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
gain = torch.ones(1, requires_grad=True)
opt = torch.optim.SGD([*net.parameters(), gain], lr=0.1)
for step in range(8):
    opt.zero_grad()
    (gain * net(x) - y).square().mean().backward()
    opt.step()
    gain = gain.detach().clamp(min=0.1).requires_grad_()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
