"""Learns how far to trust each of four thermometers. Broken on purpose: `autofix demo` repairs a copy."""

import torch

torch.manual_seed(0)
temperature = 20 + 5 * torch.randn(256)
noise = torch.tensor([0.2, 0.5, 1.0, 3.0])
readings = temperature[:, None] + noise * torch.randn(256, 4)

trust = torch.zeros(4, requires_grad=True)
optimizer = torch.optim.Adam([trust], lr=0.1)

weights = torch.softmax(trust, dim=0)
for step in range(40):
    estimate = readings @ weights
    loss = torch.nn.functional.mse_loss(estimate, temperature)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 10 == 0:
        print(f"step {step}: error {loss.item():.4f}")
