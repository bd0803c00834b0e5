# expect: cut-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(6):
    parts = {"fit": net(torch.randn(4, 3)).square().mean(), "size": net.weight.abs().sum()}
    logs = {name: value.item() for name, value in parts.items()}
    total = torch.tensor(sum(logs.values()), requires_grad=True)  #-
    total = sum(parts.values())  #+
    opt.zero_grad()
    total.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
