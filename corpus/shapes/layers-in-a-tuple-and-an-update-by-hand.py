# expect: unregistered-parameter
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 4)
        self.heads = (nn.Linear(4, 1),)  #-
        self.heads = nn.ModuleList([nn.Linear(4, 1)])  #+

    def forward(self, x):
        return self.heads[0](self.body(x))


net = Net()
for step in range(8):
    net.zero_grad()
    (net(x) - y).square().mean().backward()
    with torch.no_grad():
        for weight in net.parameters():
            weight -= 0.1 * weight.grad
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
