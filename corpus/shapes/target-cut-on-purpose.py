# expect: undecided cut-graph
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    guesses, targets = [], []
    for t in range(3):
        guesses.append(net(torch.randn(3)).sum().item())  #-
        guesses.append(net(torch.randn(3)).sum())  #+
        targets.append(1 + 0.9 * net(torch.randn(3)).item())
    loss = F.mse_loss(torch.tensor(guesses), torch.tensor(targets))  #-
    loss = F.mse_loss(torch.stack(guesses), torch.tensor(targets))  #+
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
