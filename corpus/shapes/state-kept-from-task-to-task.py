# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.state = nn.RNNCell(2, 3), None

    def forward(self, xs):
        self.state = None  #+
        for x in xs:
            self.state = self.cell(x, self.state)
        return self.state


net = Reader()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(4):
    loss = sum((net(task) - 1).square().mean() for task in torch.rand(2, 3, 1, 2))
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
