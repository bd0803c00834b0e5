# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.LSTM(3, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def train_step(x, h, c):
    out, (h, c) = net(x, (h, c))
    loss = (out - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    return loss.item(), h, c


h, c = torch.zeros(1, 2, 4), torch.zeros(1, 2, 4)
for step in range(6):
    value, h, c = train_step(torch.randn(3, 2, 3), h, c)
    h, c = h.detach(), c.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
