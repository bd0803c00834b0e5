# expect: undecided hoisted
import torch
from on_device import DEVICE
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).to(DEVICE)
opt = torch.optim.Adam(net.parameters(), lr=0.01)
x = torch.randn(8, 4).to(DEVICE).requires_grad_()
(slope,) = torch.autograd.grad(net(x).sum(), x, create_graph=True) #-
for step in range(6):
    opt.zero_grad()
    (slope,) = torch.autograd.grad(net(x).sum(), x, create_graph=True) #+
    loss = (slope - 1).pow(2).mean() + net(x).pow(2).mean()
    loss.backward()
    opt.step()
print(loss.item())
