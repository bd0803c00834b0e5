# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.RNN(3, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
hidden = None
for step in range(12):
    out, hidden = net(torch.randn(3, 2, 3), hidden)
    (out - 1).square().mean().backward()
    hidden = hidden.detach()  #+
    if step % 3 == 2:
        opt.step()
        opt.zero_grad()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
