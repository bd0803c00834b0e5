# expect: undecided missing-detach
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net, judge = nn.Linear(3, 2), nn.Linear(2, 1)
for_net, for_judge = (torch.optim.SGD(each.parameters(), lr=0.2) for each in (net, judge))
for step in range(6):
    for_net.zero_grad()
    for_judge.zero_grad()
    made = net(torch.randn(8, 3)).tanh()
    judge.requires_grad_(False)
    F.softplus(judge(made)).mean().backward()
    judge.requires_grad_(True)
    made.detach()  #-
    made = made.detach()  #+
    F.softplus(-judge(made)).mean().backward()
    for_net.step()
    for_judge.step()
print(*(f"{p.norm().item():.6f}" for p in [*net.parameters(), *judge.parameters()]))
