# expect: idle-clip
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))


def loss():
    return (net(x) - y).square().mean()


weights = net.parameters()  #-
weights = list(net.parameters())  #+
opt = torch.optim.SGD(weights, lr=0.1)
for step in range(8):
    opt.zero_grad()
    loss().backward()
    nn.utils.clip_grad_norm_(weights, 0.05)
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
