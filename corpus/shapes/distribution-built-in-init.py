# expect: derived-in-init
import torch
from torch import nn

torch.manual_seed(1)


class Prior(nn.Module):
    def __init__(self, floor):
        super().__init__()
        self.mean, self.log_sd = nn.Parameter(torch.zeros(3)), nn.Parameter(torch.zeros(3))
        self.dist = torch.distributions.Normal(self.mean, self.log_sd.exp() + floor)  #-

    def forward(self, x):
        self.dist = torch.distributions.Normal(self.mean, self.log_sd.exp() + 0.1)  #+
        return -self.dist.log_prob(x).mean()


net = Prior(0.1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    opt.zero_grad()
    net(torch.randn(4, 3) + 1).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
