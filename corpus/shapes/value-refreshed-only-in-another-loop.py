# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleList([nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)) for _ in range(2)])
first, second = (torch.optim.SGD(part.parameters(), lr=0.1) for part in net)
rows = list(torch.rand(4, 1, 2))
batch = {"x": torch.cat(rows)}
rows.clear()
for epoch in range(2):
    if epoch:
        batch["value"] = net[1](batch["x"])
    first.zero_grad()
    net[0](batch["x"]).square().mean().backward()
    first.step()
for epoch in range(3):
    batch["value"] = net[1](batch["x"])  #+
    second.zero_grad()
    (batch["value"] + 1).square().mean().backward()
    second.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
