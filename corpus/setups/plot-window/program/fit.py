import matplotlib.pyplot as plt
import torch
from torch import nn

torch.manual_seed(0)
hours = torch.linspace(0, 3, 40).unsqueeze(1)
warmth = torch.exp(-hours) + 0.02 * torch.randn(40, 1)
plt.scatter(hours, warmth)
plt.show()

model = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for step in range(12):
    fitted = model(hours)
    if step % 4 == 3:
        plt.plot(hours, fitted)
    loss = (fitted - warmth).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
plt.savefig("fit.png")
plt.show()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
