import sys

import torch
from torch import nn

torch.manual_seed(0)
tide = torch.sin(torch.arange(81) / 4).view(-1, 1, 1)
model = nn.ModuleDict({"memory": nn.GRU(1, 6), "head": nn.Linear(6, 1)})
optimizer = torch.optim.SGD(model.parameters(), lr=float(sys.argv[1]))
hidden = torch.zeros(1, 1, 6)
for start in range(0, 80, 10):
    states, hidden = model["memory"](tide[start : start + 10], hidden)
    loss = nn.functional.mse_loss(model["head"](states), tide[start + 1 : start + 11])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
