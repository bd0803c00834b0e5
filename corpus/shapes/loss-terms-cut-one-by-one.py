# expect: undecided cut-graph
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)


def reconstruction(out, x):
    return F.mse_loss(out, x).item()  #-
    return F.mse_loss(out, x)  #+


net = nn.Linear(3, 3)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    x = torch.randn(4, 3)
    out = net(x)
    sparsity = float(out.abs().mean())  #-
    loss = torch.tensor(reconstruction(out, x) + 0.5 * sparsity)  #-
    loss = reconstruction(out, x) + 0.5 * out.abs().mean()  #+
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
