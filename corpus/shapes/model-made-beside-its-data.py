# expect: derived-in-init
import torch
from torch import nn

torch.manual_seed(1)


class Prompted(nn.Module):
    def __init__(self):
        super().__init__()
        self.context = nn.Parameter(torch.randn(2, 3))
        self.prompts = torch.cat([self.context, torch.ones(1, 3)])  #-

    def forward(self, x):
        self.prompts = torch.cat([self.context, torch.ones(1, 3)])  #+
        return x @ self.prompts.T


net, data = Prompted(), torch.randn(5, 4, 3)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in data:
    opt.zero_grad()
    net(x).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
