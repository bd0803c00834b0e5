# expect: scaled-gradient
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def loss():
    return (net(x) - y).square().mean()


scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20)  #+
for step in range(12):
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20)  #-
    opt.zero_grad()
    with torch.autocast("cpu", dtype=torch.float16):
        total = loss()
    scaler.scale(total).backward()
    scaler.step(opt)
    scaler.update()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
