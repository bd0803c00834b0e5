# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    policy = torch.distributions.Normal(net[0](x), 0.5)
    action = policy.sample()
    cost = (net[2](action) - y).square()
    opt.zero_grad()
    (cost.mean() + (policy.log_prob(action) * cost.detach()).mean()).backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
