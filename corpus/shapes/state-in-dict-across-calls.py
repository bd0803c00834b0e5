# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.GRUCell(3, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
memory = {"h": torch.zeros(2, 4), "seen": 0}


def train_step(x):
    for row in x:
        memory["h"] = net(row, memory["h"])
    memory["seen"] += 1
    opt.zero_grad()
    (memory["h"] - 1).square().mean().backward()
    opt.step()
    memory["h"] = memory["h"].detach()  #+


for step in range(6):
    train_step(torch.randn(3, 2, 3))
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
