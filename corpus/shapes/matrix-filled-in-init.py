# expect: derived-in-init
import torch
from torch import nn

torch.manual_seed(1)


class Filter(nn.Module):
    def __init__(self):
        super().__init__()
        self.decay = nn.Parameter(torch.tensor(0.3))
        self.transition = torch.eye(2)  #-
        self.transition[0, 1] = self.decay.sigmoid()  #-

    def forward(self, x):
        self.transition = torch.eye(2)  #+
        self.transition[0, 1] = self.decay.sigmoid()  #+
        for _ in range(3):
            x = x @ self.transition
        return x


net = Filter()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    opt.zero_grad()
    net(torch.randn(4, 2)).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
