# expect: undecided accumulator
import torch
from torch import nn

torch.manual_seed(1)
class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.sizes = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2)]), []

    def forward(self, x):
        self.sizes = []  #+
        for layer in self.layers:
            x = layer(x).tanh()
            self.sizes.append(x.abs().sum(1))
        return x, self.sizes


net = Stack()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    out, sizes = net(torch.rand(5, 2))
    opt.zero_grad()
    ((out - 1).square().sum(1) + sum(sizes)).mean().backward()
    opt.step()
print(f"{sum(net(torch.ones(3, 2))[1]).mean().item():.6f}")
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
