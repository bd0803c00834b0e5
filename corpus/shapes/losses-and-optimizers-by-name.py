# expect: early-step
import torch
from torch import nn

torch.manual_seed(0)
nets = {"critic": nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1)), "actor": nn.Linear(2, 2)}
opts = {name: torch.optim.SGD(net.parameters(), lr=0.2) for name, net in nets.items()}
for step in range(6):
    x = torch.randn(8, 2)
    losses = {"critic": (nets["critic"](x) - x[:, :1]).square().mean(), "actor": -nets["critic"](nets["actor"](x)).mean()}
    for name, loss in losses.items():
        opts[name].zero_grad()
        loss.backward()  #-
        loss.backward(inputs=list(nets[name].parameters()))  #+
    for name in losses:  #+
        opts[name].step()
print(*(f"{p.norm().item():.6f}" for net in nets.values() for p in net.parameters()))
