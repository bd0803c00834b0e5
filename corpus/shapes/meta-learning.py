# expect: healthy
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.Linear(3, 1)
opt = torch.optim.Adam(net.parameters(), lr=0.01)
for step in range(25):
    opt.zero_grad()
    for task in range(2):
        fast = list(net.parameters())
        for inner in range(2):
            loss = (F.linear(torch.randn(4, 3), *fast) - task).square().mean()
            fast = [p - 0.1 * g for p, g in zip(fast, torch.autograd.grad(loss, fast, create_graph=True))]
        (F.linear(torch.randn(4, 3), *fast) - task).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
