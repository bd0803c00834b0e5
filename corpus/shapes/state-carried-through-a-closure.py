# expect: carried-state
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(8, 3), torch.randn(8, 1)
net = nn.RNNCell(3, 1)
opt = torch.optim.Adam(net.parameters(), lr=0.05)
state = torch.zeros(8, 1)


def closure():
    global state
    opt.zero_grad()
    state = net(x, state)  #-
    state = net(x, state.detach())  #+
    loss = (state - y).square().mean()
    loss.backward()
    return loss


for step in range(5):
    opt.step(closure)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
