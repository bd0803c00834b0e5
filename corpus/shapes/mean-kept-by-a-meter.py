# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)


class Meter:
    def __init__(self):
        self.restart()

    def restart(self):
        self.total = 0
        self.seen = 0

    def add(self, value):
        self.total = self.total + value
        self.seen += 1

    def mean(self):
        return self.total * (1 / self.seen)


net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
opt = torch.optim.SGD(net.parameters(), lr=0.1)
meter = Meter()
for step in range(5):
    meter.restart()  #+
    for _ in range(3):
        meter.add((net(torch.randn(2, 3)) - 1).square().mean())
    opt.zero_grad()
    meter.mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
