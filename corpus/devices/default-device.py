# expect: cut-graph
import torch
from on_device import DEVICE
from torch import nn

torch.set_default_device(DEVICE)
torch.manual_seed(0)
net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.01)
x = torch.randn(16, 4)
shift = torch.tensor([1.0, 2.0, 3.0, 4.0])
for step in range(8):
    opt.zero_grad()
    loss = net(x + shift).pow(2).mean()
    loss = torch.tensor(loss.item()) #-
    loss.backward()
    opt.step()
print(net.weight.norm().item())
