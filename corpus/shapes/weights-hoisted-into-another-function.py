# expect: hoisted
import torch
from torch import nn

torch.manual_seed(1)
def fit(mixing, opt, data):
    for x in data:
        mixing = net.weight.softmax(1)  #+
        opt.zero_grad()
        (x @ mixing.T + net.bias).square().mean().backward()
        opt.step()


net = nn.Linear(3, 2)
fit(net.weight.softmax(1), torch.optim.SGD(net.parameters(), lr=0.5), torch.rand(4, 5, 3))
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
