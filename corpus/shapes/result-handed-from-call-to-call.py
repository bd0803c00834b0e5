# expect: missing-detach
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
world, actor = nn.Linear(3, 3), nn.Linear(3, 3)
for_world, for_actor = (torch.optim.SGD(net.parameters(), lr=0.1) for net in (world, actor))


def fit_world(x):
    state = world(x).tanh()
    for_world.zero_grad()
    F.mse_loss(state, x).backward()
    for_world.step()
    return state


def fit_actor(state):
    for ahead in range(3):
        state = world(state + actor(state)).tanh()
    for_actor.zero_grad()
    state.square().mean().backward()
    for_actor.step()


for step in range(6):
    fit_actor(fit_world(torch.randn(8, 3)))  #-
    fit_actor(fit_world(torch.randn(8, 3)).detach())  #+
print(*(f"{p.norm().item():.6f}" for p in [*world.parameters(), *actor.parameters()]))
