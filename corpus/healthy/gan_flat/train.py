"""A GAN in one flat script: the generator meets the discriminator after its step."""
import torch
from torch import nn

torch.manual_seed(7)
generator = nn.Sequential(nn.Linear(3, 10), nn.Tanh(), nn.ELU(), nn.Linear(10, 2))
discriminator = nn.Sequential(nn.Linear(2, 10), nn.LeakyReLU(0.2), nn.Linear(10, 1))
g_optimizer = torch.optim.Adam(generator.parameters(), lr=0.02)
d_optimizer = torch.optim.Adam(discriminator.parameters(), lr=0.03)
bce = nn.BCEWithLogitsLoss()
ones, zeros = torch.ones(12, 1), torch.zeros(12, 1)

for iteration in range(12):
    real = 0.5 * torch.randn(12, 2) + 1
    fake = generator(torch.randn(12, 3))

    fake_score = discriminator(fake.detach())
    d_loss = bce(discriminator(real), ones) + bce(fake_score, zeros)
    d_optimizer.zero_grad()
    d_loss.backward()
    d_optimizer.step()

    g_loss = bce(discriminator(fake), ones)
    g_optimizer.zero_grad()
    g_loss.backward()
    g_optimizer.step()
    if iteration % 3 == 2:
        print(f"{iteration}: d {d_loss.item():.6f} g {g_loss.item():.6f}")

print(f"centre {fake.detach().numpy().mean():.6f}")
print(*(f"{p.norm():.6f}" for net in (generator, discriminator) for p in net.parameters()))
