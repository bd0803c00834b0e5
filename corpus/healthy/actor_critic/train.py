"""Actor and critic with an optimizer each, on a contextual bandit."""
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(11)
payoff = torch.randn(4, 3)
actor = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
critic = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
actor_optimizer = torch.optim.Adam(actor.parameters(), lr=0.03)
critic_optimizer = torch.optim.Adam(critic.parameters(), lr=0.05)

for episode in range(12):
    states = torch.randn(10, 4)
    probabilities = actor(states).softmax(1)
    probabilities = probabilities + 1e-3
    actions = torch.multinomial(probabilities, 1)
    rewards = (states @ payoff).gather(1, actions)
    values = critic(states)
    advantage = rewards - values.detach()

    actor_loss = (-probabilities.gather(1, actions).log() * advantage).mean()
    actor_optimizer.zero_grad()
    actor_loss.backward()
    actor_optimizer.step()

    critic_loss = F.mse_loss(values, rewards)
    critic_optimizer.zero_grad()
    critic_loss.backward()
    critic_optimizer.step()
    print(f"{episode}: actor {actor_loss.item():.6f} critic {critic_loss.item():.6f}")
print(*(f"{p.norm():.6f}" for net in (actor, critic) for p in net.parameters()))
