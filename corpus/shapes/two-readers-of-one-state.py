# expect: inplace-buffer
import torch
from torch import nn

torch.manual_seed(1)


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(3, 3), nn.Linear(3, 3)
        self.state = torch.ones(3)

    def forward(self, x):
        first = self.a(self.state)  #-
        second = self.b(self.state)  #-
        first, second = self.a(self.state.clone()), self.b(self.state.clone())  #+
        self.state += x.mean(0)
        return (x * first + second).square().mean()


net = Tracker()
opt = torch.optim.SGD(net.parameters(), lr=0.01)
for step in range(5):
    opt.zero_grad()
    net(torch.randn(4, 3)).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
