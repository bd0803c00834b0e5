# expect: inplace-buffer
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Embedding(5, 3, max_norm=1.0)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
mix = torch.randn(3, 3, requires_grad=True)
for step in range(5):
    table = net.weight @ mix  #-
    table = net.weight.clone() @ mix  #+
    loss = (table.sum(0) * net(torch.randint(5, (2,)))).sum()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
