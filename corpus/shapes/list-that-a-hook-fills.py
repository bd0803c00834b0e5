# expect: undecided accumulator
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.2)
seen = []
net[1].register_forward_hook(lambda layer, given, made: seen.append(made))
for epoch in range(3):
    for x in torch.randn(3, 8, 3):
        seen.clear()  #+
        loss = net(x).square().mean() + sum(each.abs().mean() for each in seen) / len(seen)
        opt.zero_grad()
        loss.backward()
        opt.step()
    with torch.no_grad():
        print(f"{net(torch.ones(8, 3)).mean():.6f}")
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
