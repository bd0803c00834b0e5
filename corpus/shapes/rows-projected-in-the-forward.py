# expect: inplace-leaf
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Bounded(nn.Linear):
    def forward(self, x):
        lengths = self.weight.norm(dim=1, keepdim=True)
        self.weight.mul_(lengths.clamp(max=0.5) / lengths)  #-
        self.weight.data.mul_(lengths.data.clamp(max=0.5) / lengths.data)  #+
        return super().forward(x)


net = Bounded(3, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.2)
for step in range(6):
    x = torch.randn(8, 3)
    opt.zero_grad()
    F.mse_loss(net(x), x[:, :2]).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
