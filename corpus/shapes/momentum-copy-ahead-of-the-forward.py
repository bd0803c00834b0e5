# expect: inplace-leaf
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net, slow = nn.Linear(3, 2), nn.Linear(3, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.2)
for step in range(6):
    for fast, kept in zip(net.parameters(), slow.parameters()):
        kept.copy_(0.9 * kept + 0.1 * fast)  #-
        kept.data.copy_(0.9 * kept.data + 0.1 * fast.data)  #+
    x = torch.randn(8, 3)
    opt.zero_grad()
    F.mse_loss(net(x), slow(x).detach()).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in [*net.parameters(), *slow.parameters()]))
