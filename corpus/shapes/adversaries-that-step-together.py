# expect: undecided leaked-gradient
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
G, D = nn.Sequential(nn.Linear(3, 2), nn.Tanh()), nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 1))
for_g, for_d = torch.optim.SGD(G.parameters(), lr=0.1), torch.optim.SGD(D.parameters(), lr=0.1)
for step in range(8):
    for_g.zero_grad()
    for_d.zero_grad()
    real, fake = torch.randn(16, 2) + 1, G(torch.randn(16, 3))
    loss_d = D(fake).mean() - D(real).mean()
    loss_g = -D(fake).mean()
    loss_d.backward()  #-
    loss_g.backward()  #-
    loss_d.backward(inputs=list(D.parameters()), retain_graph=True)  #+
    loss_g.backward(inputs=list(G.parameters()))  #+
    for_d.step()
    for_g.step()
print(*(f"{p.norm().item():.6f}" for p in [*G.parameters(), *D.parameters()]))
