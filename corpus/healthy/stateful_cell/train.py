"""A hand-written gated cell that keeps its state in an attribute, trained in a while loop."""
import torch
from torch import nn


class Cell(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gates = nn.Linear(width + 2, 2 * width)
        self.leak = nn.Parameter(torch.zeros(width))
        self.out = nn.Linear(width, 1)
        self.memory = torch.zeros(4, width)

    def forward(self, x):
        keep, candidate = self.gates(torch.cat([x, self.memory], 1)).chunk(2, 1)
        keep = keep + 1.0
        candidate = torch.tanh(candidate)
        retention = torch.sigmoid(self.leak)
        self.memory = retention * self.memory * torch.sigmoid(keep) + candidate
        return self.out(self.memory)


torch.manual_seed(5)
cell = Cell(5)
optimizer = torch.optim.RMSprop(cell.parameters(), lr=0.01)
updates = 0
while updates < 10:
    signal = torch.randn(3, 4, 2)
    cost = 0
    for x in signal:
        cost = cost + (cell(x) - x.sum(1, keepdim=True)).pow(2).mean()
    cost.backward()
    optimizer.step()
    optimizer.zero_grad()
    cell.memory = cell.memory.detach()
    updates += 1
    print(f"{updates}: {cost.item():.6f}")
print(*(f"{p.norm():.6f}" for p in cell.parameters()))
