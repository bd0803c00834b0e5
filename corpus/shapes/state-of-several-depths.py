# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.RNNCell(2, 3)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
state = torch.zeros(1, 3), {"trace": torch.zeros(1, 3), "age": 0}
for step in range(4):
    for x in torch.rand(3, 1, 2):
        h = net(x, state[0] + state[1]["trace"])
        state = h, {"trace": 0.5 * (state[1]["trace"] + h), "age": state[1]["age"] + 1}
    opt.zero_grad()
    (h - 1).square().mean().backward()
    opt.step()
    state = state[0].detach(), {**state[1], "trace": state[1]["trace"].detach()}  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
