"""An autoencoder with an optimizer for each half, and a penalty that trains only the encoder."""
import torch
import torch.nn.functional as F
from torch import nn


class System:
    def __init__(self):
        self.encoder = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 3))
        self.decoder = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 6))
        self.encoder_optimizer = torch.optim.Adam(self.encoder.parameters(), lr=0.02)
        self.decoder_optimizer = torch.optim.Adam(self.decoder.parameters(), lr=0.03)

    def train_on(self, x):
        code = self.encoder(x)
        rebuilt = self.decoder(code)
        error = F.mse_loss(rebuilt, x)
        smoothness = rebuilt.diff(dim=1).abs().mean() + code.square().mean()
        self.encoder_optimizer.zero_grad()
        self.decoder_optimizer.zero_grad()
        error.backward(retain_graph=True)
        (0.1 * smoothness).backward(inputs=list(self.encoder.parameters()))
        self.decoder_optimizer.step()
        self.encoder_optimizer.step()
        return error.item()


torch.manual_seed(27)
system = System()
for step in range(10):
    print(f"{step}: {system.train_on(torch.randn(8, 6).cumsum(1)):.6f}")
print(*(f"{p.norm():.6f}" for net in (system.encoder, system.decoder) for p in net.parameters()))
