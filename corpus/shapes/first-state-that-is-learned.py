# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
state = start = torch.zeros(16, 4, requires_grad=True)
opt = torch.optim.SGD([*net.parameters(), start], lr=0.1)
for step in range(8):
    state = (net[0](x) + state).tanh()
    opt.zero_grad()
    (net[2](state) - y).square().mean().backward()
    opt.step()
    state = state.detach()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
