# expect: undecided carried-state
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Leaky(nn.Linear):
    charge = 0.0

    def drain(self):
        self.charge = 0.0

    def forward(self, x):
        self.charge = 0.8 * self.charge + super().forward(x)
        return self.charge.sigmoid()


net = nn.Sequential(Leaky(3, 4), Leaky(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.5)
for step in range(6):
    x = torch.randn(5, 3)
    opt.zero_grad()
    sum(net(x) for tick in range(3)).square().mean().backward()
    opt.step()
    net[0].drain()
    net[1].drain()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
