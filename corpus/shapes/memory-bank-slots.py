# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
bank = torch.randn(8, 4)
for step in range(8):
    z = net(torch.randn(2, 3))
    loss = (z @ bank.t()).logsumexp(1).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    bank[step % 4 * 2 : step % 4 * 2 + 2] = z  #-
    bank[step % 4 * 2 : step % 4 * 2 + 2] = z.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
