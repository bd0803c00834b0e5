import torch
import torch.nn.functional as F
from torch import nn


def payoff(states, moves):
    return -(torch.tensor(moves) - states[:, :1]).abs()


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Agent:
    def __init__(self):
        self.policy = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1), nn.Tanh())
        self.quality = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
        self.policy_optimizer = torch.optim.Adam(self.policy.parameters(), lr=0.02)
        self.quality_optimizer = torch.optim.Adam(self.quality.parameters(), lr=0.05)

    def learn(self, states):
        actions = self.policy(states)
        actions = actions * 2
        tried = actions.detach() + 0.3 * torch.randn_like(actions)
        rewards = payoff(states, tried.tolist())
        quality_loss = F.smooth_l1_loss(self.quality(torch.cat([states, tried], 1)), rewards)
        descend(self.quality_optimizer, quality_loss)
        expected = self.quality(torch.cat([states, actions], 1))
        policy_loss = (0.1 * actions**2 - expected).mean()
        descend(self.policy_optimizer, policy_loss)
        return quality_loss.item(), policy_loss.item()
