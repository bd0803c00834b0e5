"""Soft actor-critic on a bandit: a critic, an actor and a temperature, each with its optimizer."""
import torch
import torch.nn.functional as F
from torch import nn


class Soft:
    def __init__(self):
        self.actor = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))
        self.critic = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
        self.log_heat = torch.zeros(1, requires_grad=True)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), lr=0.02)
        self.critic_optimizer = torch.optim.Adam(self.critic.parameters(), lr=0.04)
        self.heat_optimizer = torch.optim.SGD([self.log_heat], lr=0.1)

    def act(self, states):
        centre, log_spread = self.actor(states).split(1, dim=1)
        log_spread = log_spread - 1
        return centre + log_spread.exp() * torch.randn_like(centre), log_spread

    def update(self, states, taken, rewards):
        actions, entropy = self.act(states)

        critic_loss = F.mse_loss(self.critic(torch.cat([states, taken], 1)), rewards)
        self.critic_optimizer.zero_grad()
        critic_loss.backward()
        self.critic_optimizer.step()

        worth = self.critic(torch.cat([states, actions], 1))
        actor_loss = -(worth + 0.2 * self.log_heat.exp() * entropy).mean()
        self.actor_optimizer.zero_grad()
        actor_loss.backward()
        self.actor_optimizer.step()

        heat_loss = (self.log_heat * (entropy.detach() + 0.5)).mean()
        self.heat_optimizer.zero_grad()
        heat_loss.backward()
        self.heat_optimizer.step()
        return critic_loss.item()


torch.manual_seed(32)
agent = Soft()
for episode in range(10):
    seen, tried = torch.randn(8, 3), torch.randn(8, 1)
    print(f"{episode}: {agent.update(seen, tried, -(tried - seen[:, :1]).abs()):.6f}")
print(*(f"{p.norm():.6f}" for p in [*agent.actor.parameters(), *agent.critic.parameters(), agent.log_heat]))
