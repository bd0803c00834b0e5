# expect: undecided non-leaf,hoisted
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ParameterList([nn.Parameter(torch.ones(3))])
raw = net[0]
shares = torch.softmax(raw, 0)  #-
opt = torch.optim.SGD([shares], lr=0.1)  #-
opt = torch.optim.SGD([raw], lr=0.1)  #+
for step in range(5):
    shares = torch.softmax(raw, 0)  #+
    loss = (shares @ torch.tensor([1.0, 2.0, 3.0]) - 2.8) ** 2
    opt.zero_grad()
    loss.backward()
    opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
