# expect: undecided cut-term
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def loss():
    return (net(x) - y).square().mean()


start = {name: value.clone() for name, value in net.state_dict().items()}
for step in range(8):
    drift = sum((value - start[name]).square().sum() for name, value in net.state_dict().items())  #-
    drift = sum((value - start[name]).square().sum() for name, value in net.named_parameters())  #+
    opt.zero_grad()
    (loss() + drift).backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
