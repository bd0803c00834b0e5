"""Gradients are accumulated over micro-batches, then losses are summed over a window."""
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(25)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.3)
EVERY = 3


def batch():
    x = torch.randn(5, 4)
    return x, x[:, :1] * x[:, 1:2] + 1


for micro in range(18):
    x, y = batch()
    loss = F.mse_loss(model(x), y) / EVERY
    loss.backward()
    if (micro + 1) % EVERY == 0:
        nn.utils.clip_grad_norm_(model.parameters(), 2.0)
        optimizer.step()
        optimizer.zero_grad()
        print(f"micro-batch {micro}: {loss.item():.6f}")

window_loss = 0.0
for sample in range(24):
    x, y = batch()
    window_loss += F.l1_loss(model(x), y)
    if (sample + 1) % EVERY == 0:
        window_loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"window {sample}: {window_loss.item():.6f}")
        window_loss = 0.0
print(*(f"{p.norm():.6f}" for p in model.parameters()))
