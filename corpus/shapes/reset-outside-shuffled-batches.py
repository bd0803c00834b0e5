# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)


class Leaky(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 2)
        self.reset()

    def reset(self):
        self.potential = 0.0

    def forward(self, x):
        self.potential = 0.8 * self.potential + torch.tanh(self.fc(x))
        return self.potential


net = Leaky()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
data = torch.randn(12, 3)
for epoch in range(2):
    net.reset()
    for rows in torch.randperm(12).split(4):
        loss = sum((net(data[rows]) - 1).square().mean() for _ in range(2))
        opt.zero_grad()
        loss.backward()
        opt.step()
        net.reset()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
