# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)


class Trainer:
    def __init__(self, net):
        self.net, self.opt = net, torch.optim.SGD(net.parameters(), lr=0.1)
        self.pending = 0.0

    def observe(self, x):
        self.pending += (self.net(x) - 1).square().mean()

    def learn(self):
        self.opt.zero_grad()
        self.pending.backward()
        self.opt.step()
        self.pending = 0.0  #+


net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
trainer = Trainer(net)
for step in range(6):
    trainer.observe(torch.randn(2, 3))
    trainer.observe(torch.randn(2, 3))
    trainer.learn()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
