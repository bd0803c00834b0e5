# expect: inplace-buffer
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 3)
teacher = nn.Sequential(nn.Linear(3, 3), nn.Tanh()).requires_grad_(False)
opt = torch.optim.SGD(net.parameters(), lr=0.1)


@torch.no_grad()
def follow():
    teacher[0].weight.lerp_(net.weight, 0.2)


for step in range(5):
    loss = teacher(net(torch.randn(4, 3))).square().mean()
    follow()  #-
    opt.zero_grad()
    loss.backward()
    follow()  #+
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
