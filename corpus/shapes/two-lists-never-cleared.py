# expect: accumulator
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
log_probs = []
rewards = []
history = []
for episode in range(6):
    for t in range(3):
        dist = torch.distributions.Categorical(logits=net(torch.randn(3)))
        action = dist.sample()
        log_probs.append(dist.log_prob(action))
        rewards.append(action.item() - 0.3)
        history.append(t)
    loss = -(torch.stack(log_probs) * torch.tensor(rewards)).sum()
    opt.zero_grad()
    loss.backward()
    opt.step()
    log_probs, rewards = [], []  #+
print(len(history))
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
