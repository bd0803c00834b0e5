"""A GRU that forecasts a series, with truncated backpropagation through time."""
import torch
from torch import nn

torch.manual_seed(3)
WINDOW = 3
series = torch.sin(torch.arange(80.0) / 3)[:, None, None] + 0.1 * torch.randn(80, 2, 1)

gru = nn.GRU(1, 6)
readout = nn.Linear(6, 1)
weights = [*gru.parameters(), *readout.parameters()]
optimizer = torch.optim.Adam(weights, lr=0.02)

hidden = torch.zeros(1, 2, 6)
history = []
for window in range(24):
    start = window * WINDOW
    outputs, hidden = gru(series[start : start + WINDOW], hidden)
    forecast = torch.tanh(readout(outputs))
    forecast = forecast * 1.5
    loss = (forecast - series[start + 1 : start + WINDOW + 1]).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    hidden = hidden.detach()
    history.append(loss.item())

print(f"mean error {sum(history) / len(history):.6f}")
print(*(f"{p.norm():.6f}" for p in weights))
