# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
class Tape(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.rows = nn.RNNCell(2, 3), 0

    def rewind(self, rows):
        if rows != self.rows:  #-
            self.state = torch.zeros(rows, 3)  #-
        self.state = torch.zeros(rows, 3)  #+
        self.rows = rows

    def forward(self, x):
        self.state = self.cell(x, self.state)
        return self.state


net = Tape()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    net.rewind(2)
    loss = sum((net(x) - 1).square().mean() for x in torch.rand(3, 2, 2))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
