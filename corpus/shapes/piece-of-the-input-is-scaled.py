# expect: inplace-view
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(2, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    kept, moved = torch.randn(8, 4).chunk(2, dim=1)
    moved *= net(kept).tanh().exp()  #-
    moved = moved * net(kept).tanh().exp()  #+
    opt.zero_grad()
    moved.square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
