# expect: hoisted
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
logits, means, spreads = (torch.randn(3, requires_grad=True) for _ in range(3))
data = torch.randn(40)
opt = torch.optim.SGD([logits, means, spreads], lr=0.1)
shares = torch.distributions.Categorical(logits=logits)  #-
parts = torch.distributions.Normal(means, spreads.exp())  #-
mixture = torch.distributions.MixtureSameFamily(shares, parts)  #-
for step in range(6):
    shares = torch.distributions.Categorical(logits=logits)  #+
    parts = torch.distributions.Normal(means, spreads.exp())  #+
    mixture = torch.distributions.MixtureSameFamily(shares, parts)  #+
    opt.zero_grad()
    (-mixture.log_prob(data).mean()).backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in (logits, means, spreads)))
