# expect: carried-state
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.rnn = nn.Parameter(torch.randn(1, 1, 4)), nn.GRU(2, 4)
        self.begin(3)

    def begin(self, size):
        self.state = self.first.tanh().repeat(1, size, 1)

    def forward(self, x):
        out, self.state = self.rnn(x, self.state)
        return out


net = Reader()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    opt.zero_grad()
    (net(torch.randn(4, 3, 2)) - 1).square().mean().backward()
    opt.step()
    net.begin(3)  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
