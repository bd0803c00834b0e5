# expect: inference-tensor
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


@torch.inference_mode()  #-
@torch.no_grad()  #+
def targets():
    return net(-x)


for step in range(8):
    opt.zero_grad()
    nn.functional.mse_loss(net(x), targets()).backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
