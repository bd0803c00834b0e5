"""Fine-tuning that is held near the model's own earlier predictions."""
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(16)
old_task, new_task, wanted = torch.randn(12, 5), torch.randn(12, 5), torch.randn(12, 2)
model = nn.Sequential(nn.Linear(5, 8), nn.Sigmoid(), nn.ReLU(), nn.Linear(8, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)


@torch.no_grad()
def remember():
    return model(old_task)


anchor = remember()
step = 0
while step < 12:
    fit = F.mse_loss(model(new_task), wanted)
    drift = (model(old_task) - anchor).pow(2).mean()
    optimizer.zero_grad()
    (fit + drift).backward()
    optimizer.step()
    step += 1
    print(f"{step}: fit {fit.item():.6f} drift {drift.item():.6f}")
print(*(f"{p.norm():.6f}" for p in model.parameters()))
