# expect: carried-state
import torch
from torch import nn

torch.manual_seed(1)


class Centred(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)
        self.register_buffer("centre", torch.zeros(3))

    def forward(self, x):
        z = torch.tanh(self.fc(x))
        loss = (z - self.centre).square().mean()
        self.centre.mul_(0.9).add_(0.1 * z.mean(0))  #-
        self.centre.mul_(0.9).add_(0.1 * z.mean(0).detach())  #+
        return loss


net = Centred()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    opt.zero_grad()
    net(torch.randn(4, 3)).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
