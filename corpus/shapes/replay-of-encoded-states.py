# expect: explained
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"enc": nn.Sequential(nn.Linear(2, 2), nn.Tanh()), "head": nn.Linear(2, 1)})
opt = torch.optim.SGD(net.parameters(), lr=0.1)
memory = []
for step in range(8):
    code = net["enc"](torch.randn(2))
    memory.append(code)
    batch = torch.stack([memory[i] for i in torch.randint(len(memory), (3,))])
    opt.zero_grad()
    (net["head"](batch) - 1).square().mean().backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
