# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.RNNCell(2, 3)
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def run(xs, states=[torch.zeros(1, 3)]):
    states = [torch.zeros(1, 3)]  #+
    for x in xs:
        states.append(net(x, states[-1]))
    return states[-1]


for step in range(4):
    opt.zero_grad()
    (run(torch.rand(3, 1, 2)) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
