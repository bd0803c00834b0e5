# expect: undecided carried-state
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(2, 3, batch_first=True)
        self.state = self.blank()

    def blank(self):
        return torch.zeros(1, 4, 3)

    def forward(self, x):
        out, self.state = self.rnn(x, self.state)
        return out


net = Reader()
opt = torch.optim.SGD(net.parameters(), lr=0.2)
loader = torch.utils.data.DataLoader(torch.randn(12, 5, 2), batch_size=4, shuffle=True)
for epoch in range(2):
    for x in loader:
        net.state = net.blank()  #+
        opt.zero_grad()
        (net(x) - 1).square().mean().backward()
        opt.step()
    with torch.no_grad():
        print(f"{net(torch.ones(4, 5, 2)).mean():.6f}")
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
