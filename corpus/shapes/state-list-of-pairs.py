# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleList([nn.LSTMCell(3, 3), nn.LSTMCell(3, 3)])
opt = torch.optim.SGD(net.parameters(), lr=0.1)
states = [None, None]
step = 0
while step < 6:
    loss = 0
    for t in range(3):
        x = torch.randn(2, 3)
        for layer, cell in enumerate(net):
            states[layer] = cell(x, states[layer])
            x = states[layer][0]
        loss = loss + (x - 1).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    states = [(h.detach(), c.detach()) for h, c in states]  #+
    step += 1
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
