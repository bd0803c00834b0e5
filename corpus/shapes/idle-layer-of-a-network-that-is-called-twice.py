# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 4)
        self.head = nn.Linear(4, 1)
        self.spare = nn.Linear(4, 1)

    def forward(self, x):
        return self.head(self.body(x))


net = Net()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    opt.zero_grad()
    (net(x) - net(-x) - y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
