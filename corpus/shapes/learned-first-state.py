# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"rnn": nn.GRU(2, 4), "first": nn.Embedding(1, 4)})
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for epoch in range(3):
    h = net["first"].weight.repeat(1, 3, 1)
    for x in torch.randn(12, 3, 2).split(4):
        out, h = net["rnn"](x, h)
        opt.zero_grad()
        (out - 1).square().mean().backward(retain_graph=True)
        opt.step()
        h = h.detach()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
