# expect: undecided missing-detach
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"pi": nn.Linear(3, 2), "v": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    obs = torch.randn(6, 3)
    dist = torch.distributions.Categorical(logits=net["pi"](obs))
    action = dist.sample()
    advantage = action - net["v"](obs).squeeze(1)
    opt.zero_grad()
    (-(dist.log_prob(action) * advantage).mean()).backward()  #-
    (-(dist.log_prob(action) * advantage.detach()).mean()).backward()  #+
    advantage.square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
