# expect: needs-detach
import torch
from on_device import DEVICE
from torch import nn

torch.manual_seed(0)
net = nn.Linear(4, 1).to(DEVICE)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
x = torch.randn(16, 4).to(DEVICE)
for step in range(4):
    opt.zero_grad()
    loss = net(x).pow(2).mean()
    loss.backward()
    opt.step()
    print(loss.numpy()) #-
    print(loss.detach().cpu().numpy()) #+
