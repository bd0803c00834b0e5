"""A controller trained through a plant that keeps running from one update to the next."""
import torch
from torch import nn

torch.manual_seed(30)
controller = nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 1))
optimizer = torch.optim.SGD(controller.parameters(), lr=0.05)
level, flow = torch.randn(4, 1), torch.zeros(4, 1)

for update in range(10):
    penalties = []
    for tick in range(3):
        push = torch.tanh(controller(torch.cat([level, flow], 1)))
        flow = 0.8 * flow + push
        level = level + 0.3 * flow
        penalties.append((level - 1).square().mean())
    cost = torch.stack(penalties).mean()
    optimizer.zero_grad()
    cost.backward()
    optimizer.step()
    level, flow = level.detach(), flow.detach()
    print(f"{update}: {cost.item():.6f}")
print(*(f"{p.norm():.6f}" for p in controller.parameters()))
