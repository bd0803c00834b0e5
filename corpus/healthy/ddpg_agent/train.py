"""A deterministic policy and its critic, both stepped by one helper function in another file."""
import torch

from agent import Agent

torch.manual_seed(12)
learner = Agent()
for episode in range(12):
    first, second = learner.learn(torch.randn(8, 3))
    print(f"{episode}: {first:.6f} {second:.6f}")
print(*(f"{p.norm():.6f}" for net in (learner.policy, learner.quality) for p in net.parameters()))
