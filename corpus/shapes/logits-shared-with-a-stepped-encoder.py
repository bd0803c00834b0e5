# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleList([nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2)), nn.Linear(2, 1)])
first, second = (torch.optim.SGD(part.parameters(), lr=0.1) for part in net)
for step in range(4):
    code = net[0](torch.rand(5, 2))
    logits = net[1](code)
    first.zero_grad()
    (code.square().mean() + logits.mean()).backward(retain_graph=True)
    first.step()
    loss = (logits - 1).square().mean() + net[1](net[0](torch.rand(5, 2)).detach()).square().mean()
    second.zero_grad()
    loss.backward()  #-
    loss.backward(inputs=list(net[1].parameters()))  #+
    second.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
