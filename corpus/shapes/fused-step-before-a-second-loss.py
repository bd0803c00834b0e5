# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
body, top = torch.optim.SGD(net[0].parameters(), lr=0.1), torch.optim.Adam(net[2].parameters(), lr=0.3, fused=True)
for step in range(8):
    features = net[1](net[0](x))
    fooled = net[2](features).square().mean()
    top.zero_grad()
    (net[2](features.detach()) - y).square().mean().backward()
    top.step()  #-
    body.zero_grad()
    fooled.backward(inputs=list(net[0].parameters()))
    top.step()  #+
    body.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
