# expect: missing-zero-grad
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.LBFGS(net.parameters(), lr=0.1, max_iter=5)


def closure():
    total = (net(x) - y).square().mean()
    opt.zero_grad()  #+
    total.backward()
    return total


for step in range(2):
    opt.step(closure)
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
