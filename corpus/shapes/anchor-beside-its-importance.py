# expect: undecided old-value
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.02)
slopes = torch.autograd.grad(net(torch.randn(8, 3)).square().mean(), net.parameters(), create_graph=True)
anchors = [(p.clone(), g**2) for p, g in zip(net.parameters(), slopes)]  #-
anchors = [(p.detach().clone(), g.detach() ** 2) for p, g in zip(net.parameters(), slopes)]  #+


def penalty():
    return sum((weight * (p - old) ** 2).sum() for p, (old, weight) in zip(net.parameters(), anchors))


for step in range(6):
    loss = (net(torch.randn(8, 3)) - 1).square().mean() + 20 * penalty()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
