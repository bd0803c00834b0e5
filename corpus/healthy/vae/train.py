"""A variational autoencoder whose encoder gives mean and variance in one tensor."""
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 10), nn.Sigmoid(), nn.Dropout(p=0.1), nn.Linear(10, 4))
        self.decoder = nn.Sequential(nn.Linear(2, 10), nn.Tanh(), nn.Linear(10, 8))

    def forward(self, x):
        mean, log_variance = torch.chunk(self.encoder(x), 2, dim=1)
        log_variance = log_variance.clamp(-4, 4)
        spread = torch.exp(0.5 * log_variance)
        code = spread * torch.randn_like(spread)
        code = code + mean
        pixels = torch.sigmoid(self.decoder(code))
        return pixels.clamp(0.01, 0.99), mean, log_variance


torch.manual_seed(10)
pictures = (torch.rand(48, 8) > 0.6).float()
vae = VAE()
optimizer = torch.optim.Adam(vae.parameters(), lr=0.02)
total = 0
for epoch in range(4):
    for batch in pictures.split(8):
        rebuilt, mean, log_variance = vae(batch)
        reconstruction = F.binary_cross_entropy(rebuilt, batch)
        divergence = 0.05 * (mean**2 + log_variance.exp() - log_variance - 1).mean()
        loss = reconstruction + divergence
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = total + loss.detach()
    print(f"epoch {epoch}: {total:.6f}, codes {np.abs(mean.detach().cpu().numpy()).mean():.6f}")
print(*(f"{p.norm():.6f}" for p in vae.parameters()))
