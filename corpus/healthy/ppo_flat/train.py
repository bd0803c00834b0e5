"""PPO on a bandit: several epochs on each rollout."""
import torch
from torch import nn

torch.manual_seed(14)
payoff = torch.randn(4, 3)
policy = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)

for rollout in range(4):
    states = torch.randn(16, 4)
    actions = torch.multinomial(policy(states).softmax(1), 1)
    rewards = (states @ payoff).gather(1, actions)
    advantages = (rewards - rewards.mean()) / rewards.std()
    old_log_probs = policy(states).log_softmax(1).gather(1, actions).detach()
    for epoch in range(4):
        log_probs = policy(states).log_softmax(1).gather(1, actions)
        ratio = torch.exp(log_probs - old_log_probs)
        loss = -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"rollout {rollout}: {loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in policy.parameters()))
