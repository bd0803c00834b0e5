# expect: undecided accumulator,carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.GRUCell(3, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
loss, h = 0, None
for t in range(12):
    h = net(torch.randn(2, 3), h)
    loss += (h - 1).square().mean()
    if t % 3 == 2:
        loss = loss / 3
        opt.zero_grad()
        loss.backward()
        opt.step()
        print(loss.item())
        loss, h = 0, h.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
