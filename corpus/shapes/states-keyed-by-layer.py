# expect: undecided carried-state
import torch
from torch import nn

torch.manual_seed(1)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells = nn.ModuleList([nn.GRUCell(3, 3), nn.GRUCell(3, 3)])
        self.state = {}

    def forward(self, rows):
        for x in rows:
            for layer, cell in enumerate(self.cells):
                x = self.state[layer] = cell(x, self.state.get(layer))
        return x


net = Stack()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for step in range(5):
    opt.zero_grad()
    (net(torch.randn(3, 2, 3)) - 1).square().mean().backward()
    opt.step()
    net.state = {layer: h.detach() for layer, h in net.state.items()}  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
