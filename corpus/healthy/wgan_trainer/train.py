"""A Wasserstein GAN in a trainer class: a helper steps, and the generator waits for a warm-up."""
import torch
from torch import nn


class Trainer:
    def __init__(self, warmup):
        self.warmup = warmup
        self.generator = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 2))
        self.critic = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1, bias=False))
        self.generator_optimizer = torch.optim.SGD(self.generator.parameters(), lr=0.3)
        self.critic_optimizer = torch.optim.SGD(self.critic.parameters(), lr=0.2)

    def update_critic(self, loss):
        self.critic_optimizer.zero_grad()
        loss.backward()
        self.critic_optimizer.step()
        with torch.no_grad():
            for weight in self.critic.parameters():
                weight.clamp_(-0.6, 0.6)

    def train_batch(self, number, real):
        fake = self.generator(torch.randn(len(real), 2))
        distance = self.critic(fake.detach()).mean() - self.critic(real).mean()
        self.update_critic(distance)
        if number >= self.warmup:
            realism = -self.critic(fake).mean()
            self.generator_optimizer.zero_grad()
            realism.backward()
            self.generator_optimizer.step()
        return distance.item()

    def fit(self, batches):
        for number in range(batches):
            print(f"{number}: {self.train_batch(number, torch.randn(8, 2) + 2):.6f}")


torch.manual_seed(9)
trainer = Trainer(warmup=3)
trainer.fit(12)
print(*(f"{p.norm():.6f}" for net in (trainer.generator, trainer.critic) for p in net.parameters()))
