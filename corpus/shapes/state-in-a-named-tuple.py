# expect: undecided carried-state
from collections import namedtuple

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
State = namedtuple("State", "h c ticks")
cell = nn.LSTMCell(2, 3)
opt = torch.optim.SGD(cell.parameters(), lr=0.2)
state = State(torch.zeros(4, 3), torch.zeros(4, 3), 0)
for window in torch.randn(5, 3, 4, 2):
    for x in window:
        state = State(*cell(x, (state.h, state.c)), state.ticks + 1)
    opt.zero_grad()
    (state.h - 1).square().mean().backward()
    opt.step()
    state = State(state.h.detach(), state.c.detach(), state.ticks)  #+
print(*(f"{p.norm().item():.6f}" for p in cell.parameters()))
