# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ParameterList([nn.Parameter(torch.tensor(0.3))])
opt = torch.optim.SGD(net.parameters(), lr=0.1)
rotation = torch.zeros(2, 2)  #-
rotation[0, 0] = net[0].cos()  #-
rotation[1, 1] = net[0].sin()  #-
for step in range(6):
    rotation = torch.zeros(2, 2)  #+
    rotation[0, 0] = net[0].cos()  #+
    rotation[1, 1] = net[0].sin()  #+
    loss = (torch.randn(4, 2) @ rotation - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
