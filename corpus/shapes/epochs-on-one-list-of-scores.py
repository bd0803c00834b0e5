# expect: undecided hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)


def gather():
    inputs, scores = [], []
    for _ in range(3):
        x = torch.rand(2)
        inputs.append(x)
        scores.append(net(x))
    return inputs, scores


inputs, scores = gather()
for epoch in range(3):
    scores = [net(x) for x in inputs]  #+
    opt.zero_grad()
    (torch.stack(scores) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
