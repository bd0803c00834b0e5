# expect: kept-graph
import torch
from torch import nn

torch.manual_seed(1)


class Meter:
    def __init__(self):
        self.sum = 0

    def update(self, value, n):
        self.sum += value * n


net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
meter = Meter()
for step in range(30):
    loss = net(torch.randn(4, 3)).square().mean()
    meter.update(loss, 4)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(float(meter.sum))
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
