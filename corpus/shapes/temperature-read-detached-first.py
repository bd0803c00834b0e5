# expect: derived-in-init
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Agent:
    def __init__(self):
        self.policy, self.log_heat = nn.Linear(4, 3), torch.tensor(-1.0, requires_grad=True)
        self.heat = self.log_heat.exp()
        self.for_policy = torch.optim.SGD(self.policy.parameters(), lr=0.2)
        self.for_heat = torch.optim.SGD([self.log_heat], lr=0.5)

    def learn(self, x):
        entropy = torch.distributions.Categorical(logits=self.policy(x)).entropy().mean()
        self.for_policy.zero_grad()
        (self.policy(x).square().mean() - self.heat.detach() * entropy).backward()
        self.for_policy.step()
        self.for_heat.zero_grad()
        (self.heat * (entropy.detach() - 0.5)).backward()
        self.for_heat.step()
        self.heat = self.log_heat.exp()  #+


agent = Agent()
for step in range(6):
    agent.learn(torch.randn(8, 4))
print(*(f"{p.norm().item():.6f}" for p in [*agent.policy.parameters(), agent.log_heat]))
