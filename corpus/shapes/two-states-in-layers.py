# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)


class Cell(nn.Module):
    def __init__(self, n_in, n):
        super().__init__()
        self.fc, self.mem = nn.Linear(n_in, n), torch.zeros(4, n)

    def forward(self, x):
        self.mem = 0.7 * self.mem + torch.tanh(self.fc(x))
        return self.mem


net = nn.Sequential(Cell(3, 5), Cell(5, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.01)
for step in range(6):
    loss = sum(net(torch.randn(4, 3)).square().mean() for _ in range(3))
    opt.zero_grad()
    loss.backward()
    opt.step()
    for cell in net:  #+
        cell.mem = cell.mem.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
