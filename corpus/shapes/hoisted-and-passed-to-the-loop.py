# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)


def fit(scaled, opt):
    for step in range(6):
        scaled = net.weight.softmax(1)  #+
        loss = (torch.randn(4, 3) @ scaled.t() - 1).square().mean()
        opt.zero_grad()
        loss.backward()
        opt.step()


net = nn.Linear(3, 1, bias=False)
mix = net.weight.softmax(1)
fit(mix, torch.optim.SGD(net.parameters(), lr=0.1))
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
