# expect: undecided unstepped-parameter
import torch
from on_device import DEVICE
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4)).to(DEVICE) #-
        self.gain = nn.Parameter(torch.ones(4).to(DEVICE)) #+
        self.head = nn.Linear(4, 1)

    def forward(self, x):
        return self.head(x * self.gain)


torch.manual_seed(0)
net = Net().to(DEVICE)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
x = torch.randn(16, 4).to(DEVICE)
for step in range(8):
    opt.zero_grad()
    net(x).pow(2).mean().backward()
    opt.step()
print(net.gain.sum().item())
