import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Conditioned(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(3, 8)
        self.condition = nn.Linear(2, 8)
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(2))
        self.head = nn.Linear(8, 1)

    def forward(self, points, settings):
        signal = self.stem(points)
        style = torch.tanh(self.condition(settings))
        for layer in self.layers:

            def block(signal, layer=layer):
                return torch.tanh(layer(signal) * style)

            signal = checkpoint(block, signal, use_reentrant=True)
        return self.head(signal)


torch.manual_seed(0)
points, settings = torch.randn(32, 3), torch.randn(32, 2)
targets = points[:, :1] * settings[:, :1]
model = Conditioned()
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
for step in range(10):
    loss = nn.functional.mse_loss(model(points, settings), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
