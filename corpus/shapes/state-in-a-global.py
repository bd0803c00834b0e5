# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.RNNCell(2, 3)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
state = torch.zeros(1, 3)


def advance(x):
    global state
    state = net(x, state)
    return state


def train():
    global state  #+
    for step in range(4):
        loss = sum((advance(x) - 1).square().mean() for x in torch.rand(3, 1, 2))
        opt.zero_grad()
        loss.backward()
        opt.step()
        state = state.detach()  #+


train()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
