# expect: undecided carried-state
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(4, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.2)
centre = torch.zeros(2)
for step in range(6):
    x = torch.randn(8, 4)
    z = net(x)
    centre = 0.7 * centre + 0.3 * z.mean(0)
    loss = F.mse_loss(z, x[:, :2]) + 0.5 * (centre - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    centre = centre.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
