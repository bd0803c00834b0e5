# expect: masked-nan
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
y[::3] = float("nan")
for step in range(8):
    errors = nn.functional.mse_loss(net(x), y, reduction="none")  #-
    errors = nn.functional.mse_loss(net(x), y.nan_to_num(), reduction="none")  #+
    opt.zero_grad()
    errors[~y.isnan()].mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
