# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


class Scorer:
    def __init__(self):
        self.totals = [0, 0]

    def score(self):
        totals = self.totals  #-
        totals = [0, 0]  #+
        for x in torch.rand(3, 2):
            for power in range(2):
                totals[power] += (net(x).sum() - 1) ** (2 + 2 * power)
        return totals[0] + totals[1]


scorer = Scorer()
for step in range(4):
    opt.zero_grad()
    (0.1 * scorer.score()).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
