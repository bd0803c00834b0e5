import torch
from torch import nn
from valves import Valve

torch.manual_seed(0)
pressures = torch.randn(64, 4)
flows = pressures.relu().sum(1, keepdim=True)
model = nn.Sequential(nn.Linear(4, 8), Valve(8), nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(10):
    loss = nn.functional.mse_loss(model(pressures), flows)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
