# expect: shared-graph
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh())
x = torch.randn(3, requires_grad=True)
scores = net(x)
for k in range(4):
    x.grad = None
    scores[k].backward()  #-
    scores[k].backward(retain_graph=True)  #+
    print(x.grad.norm().item())
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
