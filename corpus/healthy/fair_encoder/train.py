"""An encoder that hides a group from an adversary, after a warm-up, with both gradients cleared at the top."""
import torch
import torch.nn.functional as F
from torch import nn


def advance(optimizer, schedule):
    optimizer.step()
    schedule.step()


def run(epochs, warmup):
    encoder = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))
    adversary = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1))
    encoder_optimizer = torch.optim.SGD(encoder.parameters(), lr=0.2, momentum=0.5)
    adversary_optimizer = torch.optim.SGD(adversary.parameters(), lr=0.5)
    encoder_schedule = torch.optim.lr_scheduler.CosineAnnealingLR(encoder_optimizer, 2 * epochs)
    adversary_schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adversary_optimizer, 2 * epochs)
    for epoch in range(epochs):
        people = torch.randn(10, 4)
        group = (people[:, :1] > 0).float()
        strength = 0.0 if epoch < warmup else 1.0
        encoder_optimizer.zero_grad()
        adversary_optimizer.zero_grad()
        codes = encoder(people)

        hunch = adversary(codes.detach())
        exposure = F.binary_cross_entropy_with_logits(hunch, group)
        exposure.backward()
        advance(adversary_optimizer, adversary_schedule)

        leak = F.binary_cross_entropy_with_logits(adversary(codes), group)
        usefulness = F.mse_loss(codes, people[:, :3])
        (usefulness - strength * leak).backward()
        advance(encoder_optimizer, encoder_schedule)
        print(f"{epoch}: exposure {exposure.item():.6f} error {usefulness.item():.6f}")
    return [*encoder.parameters(), *adversary.parameters()]


torch.manual_seed(33)
print(*(f"{p.norm():.6f}" for p in run(epochs=10, warmup=2)))
