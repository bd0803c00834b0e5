# expect: undecided old-value
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for rollout in range(2):
    x = torch.rand(5, 2)
    score = net(x)
    batch = {key: torch.cat([value]) for key, value in (("new", score), ("old", score))}
    for epoch in range(3):
        if epoch:
            batch["new"] = net(x)
        opt.zero_grad()
        (batch["new"] - batch["old"]).exp().mean().backward()  #-
        (batch["new"] - batch["old"].detach()).exp().mean().backward()  #+
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
