# expect: cut-graph
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
G, D = nn.Linear(3, 2), nn.Linear(2, 1)
for_g, for_d = torch.optim.SGD(G.parameters(), lr=0.1), torch.optim.SGD(D.parameters(), lr=0.1)
for step in range(8):
    real, fake = torch.randn(16, 2) + 1, G(torch.randn(16, 3))
    for_d.zero_grad()
    (F.softplus(D(fake.detach())) + F.softplus(-D(real))).mean().backward()
    for_d.step()
    for_g.zero_grad()
    fooled = F.softplus(-D(fake.detach())).mean()  #-
    fooled = F.softplus(-D(fake)).mean()  #+
    fooled.backward()
    for_g.step()
print(*(f"{p.norm().item():.6f}" for p in [*G.parameters(), *D.parameters()]))
