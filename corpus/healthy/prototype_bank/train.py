"""A classifier against class prototypes, which are running averages, with a running scale."""
import torch
import torch.nn.functional as F
from torch import nn


class Whiten(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("size", torch.ones(width))

    def forward(self, x):
        scaled = x / self.size
        self.size = 0.9 * self.size + 0.1 * x.detach().abs().mean(0)
        return scaled


torch.manual_seed(22)
centres = 2 * torch.randn(3, 5)
encoder = nn.Sequential(nn.Linear(5, 4), Whiten(4), nn.Tanh())
prototypes = torch.randn(3, 4)
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.3)
classes = torch.arange(3)

for step in range(12):
    embedded = encoder(centres + torch.randn(3, 5))
    loss = F.cross_entropy(embedded @ prototypes.t(), classes)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    prototypes.lerp_(embedded.detach(), 0.2)
    print(f"{step}: {loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in encoder.parameters()), f"{prototypes.norm():.6f}")
