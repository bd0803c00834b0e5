"""REINFORCE on a corridor, with the episode's terms kept on the policy."""
import torch
from torch import nn
from torch.distributions import Categorical


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 2))
        self.terms = []

    def forward(self, position):
        return Categorical(logits=self.body(torch.tensor([position / 3, 1.0])), validate_args=False)


def play(policy):
    position = 0
    for move in range(4):
        choices = policy(position)
        action = choices.sample()
        position += 2 * action.item() - 1
        policy.terms.append(-choices.log_prob(action) * (position + 0.5))
    return position


def finish_episode(policy, optimizer):
    loss = torch.stack(policy.terms).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    policy.terms.clear()
    return loss.item()


torch.manual_seed(13)
policy = Policy()
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)
for episode in range(10):
    end = play(policy)
    print(f"{episode}: reached {end}, loss {finish_episode(policy, optimizer):.6f}")
print(*(f"{p.norm():.6f}" for p in policy.parameters()))
