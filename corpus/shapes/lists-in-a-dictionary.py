# expect: accumulator
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
net = nn.Linear(3, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.2)
memory = {"chances": [], "rewards": []}
for episode in range(5):
    for x in torch.randn(4, 3):
        memory["chances"].append(net(x).log_softmax(0)[0])
        memory["rewards"].append(x[0].item())
    opt.zero_grad()
    (-torch.stack(memory["chances"]) * torch.tensor(memory["rewards"])).mean().backward()
    opt.step()
    memory = {"chances": [], "rewards": []}  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
