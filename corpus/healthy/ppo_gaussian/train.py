"""PPO with a Gaussian policy, as a class that collects and then improves."""
import torch
from torch import nn
from torch.distributions import Normal


class Pilot(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean_net = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))
        self.log_std = nn.Parameter(torch.zeros(2))

    def forward(self, observations):
        std = self.log_std.exp()
        return Normal(self.mean_net(observations), std)


class Learner:
    def __init__(self):
        self.pilot = Pilot()
        self.optimizer = torch.optim.SGD(self.pilot.parameters(), lr=0.1)

    def collect(self):
        observations = torch.randn(12, 3)
        moves = self.pilot(observations).sample()
        with torch.no_grad():
            before = self.pilot(observations).log_prob(moves).sum(1)
        gains = -(moves - observations[:, :2]).pow(2).sum(1)
        return observations, moves, before, (gains - gains.mean()) / gains.std()

    def improve(self, observations, moves, before, gains):
        for repeat in range(3):
            now = self.pilot(observations).log_prob(moves).sum(1)
            ratio = (now - before).exp()
            objective = torch.max(-gains * ratio, -gains * ratio.clamp(0.7, 1.3)).mean()
            self.optimizer.zero_grad()
            objective.backward()
            self.optimizer.step()
        return objective.item()


torch.manual_seed(15)
learner = Learner()
for generation in range(4):
    experience = learner.collect()
    print(f"{generation}: {learner.improve(*experience):.6f}")
print(*(f"{p.norm():.6f}" for p in learner.pilot.parameters()))
