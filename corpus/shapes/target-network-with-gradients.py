# expect: healthy
import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
target = copy.deepcopy(net)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(30):
    loss = F.mse_loss(net(torch.randn(4, 3)), 1 + 0.9 * target(torch.randn(4, 3)))
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step % 3 == 0:
        target.load_state_dict(net.state_dict())
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
