# expect: undecided old-value
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"pi": nn.Linear(3, 2), "v": nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))})
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for rollout in range(3):
    obs, returns, actions = torch.randn(6, 3), torch.randn(6, 1), torch.randint(2, (6, 1))
    old = net["pi"](obs).log_softmax(1).gather(1, actions).detach()
    advantage = returns - net["v"](obs)  #-
    advantage = (returns - net["v"](obs)).detach()  #+
    for epoch in range(3):
        ratio = (net["pi"](obs).log_softmax(1).gather(1, actions) - old).exp()
        loss = -(ratio * advantage).mean() + F.mse_loss(net["v"](obs), returns)
        opt.zero_grad()
        loss.backward()
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
