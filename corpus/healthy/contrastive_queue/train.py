"""Contrastive learning with a momentum encoder and a queue of negatives."""
import copy

import torch
import torch.nn.functional as F
from torch import nn


class Contrast(nn.Module):
    def __init__(self):
        super().__init__()
        self.online = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 4))
        self.slow = copy.deepcopy(self.online).requires_grad_(False)
        self.register_buffer("queue", F.normalize(torch.randn(12, 4)))
        self.cursor = 0

    @torch.no_grad()
    def enqueue(self, keys):
        self.queue[self.cursor : self.cursor + 4] = keys
        self.cursor = (self.cursor + 4) % 12

    def forward(self, first_view, second_view):
        queries = F.normalize(self.online(first_view))
        keys = F.normalize(self.slow(second_view))
        positive = (queries * keys).sum(1, keepdim=True)
        negative = queries @ self.queue.clone().t()
        self.enqueue(keys)
        likelihood = torch.cat([positive, negative], 1).div(0.3).log_softmax(1)
        return -likelihood[:, 0].mean()


torch.manual_seed(21)
model = Contrast()
optimizer = torch.optim.SGD(model.online.parameters(), lr=0.2)
for step in range(12):
    batch = torch.randn(4, 6)
    loss = model(batch + 0.2 * torch.randn(4, 6), batch + 0.2 * torch.randn(4, 6))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        for slow, fast in zip(model.slow.parameters(), model.online.parameters()):
            slow.lerp_(fast, 0.1)
    print(f"{step}: {loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in model.parameters()), f"{model.queue.sum():.6f}")
