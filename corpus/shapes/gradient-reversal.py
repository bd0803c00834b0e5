# expect: undecided shared-graph
import torch
from torch import nn

torch.manual_seed(1)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


net = nn.ModuleDict({"f": nn.Sequential(nn.Linear(3, 3), nn.Tanh()), "domain": nn.Linear(3, 1)})
opt_f, opt_d = (torch.optim.SGD(each.parameters(), lr=0.1) for each in net.values())
for step in range(5):
    net.zero_grad()
    features = net["f"](torch.randn(4, 3))
    net["domain"](Reverse.apply(features)).square().mean().backward()  #-
    net["domain"](Reverse.apply(features)).square().mean().backward(retain_graph=True)  #+
    opt_d.step()
    (features - 1).square().mean().backward()
    opt_f.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
