# expect: healthy
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 4)
        self.book, self.head = nn.Embedding(3, 4), nn.Linear(4, 1)

    def forward(self, x):
        code = self.body(x)
        nearest = self.book(torch.cdist(code, self.book.weight).argmin(1))
        self.book.weight.data.lerp_(code.detach().mean(0), 0.1)
        return self.head(code + (nearest - code).detach())


net = Net()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(8):
    opt.zero_grad()
    (net(x) - y).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
