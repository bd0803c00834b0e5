import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mix = nn.Linear(width, width)

    def forward(self, signal):
        return torch.tanh(self.mix(signal))


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(3, 8)
        self.blocks = nn.ModuleList(Block(8) for _ in range(2))
        self.head = nn.Linear(8, 1)

    def forward(self, points):
        signal = self.stem(points)
        for block in self.blocks:
            signal += checkpoint(block, signal, use_reentrant=False)
        return self.head(signal)


torch.manual_seed(0)
points = torch.randn(32, 3)
radii = points.norm(dim=1, keepdim=True)
model = Tower()
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(10):
    loss = nn.functional.mse_loss(model(points), radii)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
