# expect: hoisted
import types

import torch
from torch import nn

torch.manual_seed(1)
weights = torch.randn(3, requires_grad=True)
net = types.SimpleNamespace(parameters=lambda raw=weights: [raw])
opt = torch.optim.SGD([weights], lr=0.1)
raw = weights  #+
weights = weights.softmax(0)  #-
for step in range(6):
    weights = raw.softmax(0)  #+
    loss = (torch.randn(4, 3) @ weights - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
