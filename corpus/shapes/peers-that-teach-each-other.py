# expect: missing-detach
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
nets = [nn.Linear(4, 3) for _ in range(2)]
opts = [torch.optim.SGD(net.parameters(), lr=0.2) for net in nets]
for step in range(6):
    x, y = torch.randn(8, 4), torch.randint(3, (8,))
    scores = [net(x) for net in nets]
    for own, opt in enumerate(opts):
        taught = scores[1 - own].softmax(1)  #-
        taught = scores[1 - own].detach().softmax(1)  #+
        loss = F.cross_entropy(scores[own], y) + F.kl_div(scores[own].log_softmax(1), taught, reduction="batchmean")
        opt.zero_grad()
        loss.backward()
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in [p for net in nets for p in net.parameters()]))
