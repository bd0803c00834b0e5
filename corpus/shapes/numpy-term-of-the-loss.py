# expect: undecided
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    penalty = abs(net.weight.numpy()).sum()
    loss = net(torch.randn(4, 3)).square().mean() + 0.1 * penalty
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
