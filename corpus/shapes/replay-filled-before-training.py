# expect: undecided missing-detach,carried-state
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"actor": nn.Sequential(nn.Linear(3, 1), nn.Tanh()), "critic": nn.Linear(4, 1)})
actor, critic = net.values()
actor_opt, critic_opt = (torch.optim.SGD(each.parameters(), lr=0.1) for each in net.values())
memory = []
state = torch.randn(3)
for step in range(12):
    action = actor(state)  #-
    action = actor(state).detach()  #+
    memory.append((state, action))
    state = 0.9 * state + action
    if step < 4:
        continue
    states, actions = map(torch.stack, zip(*[memory[i] for i in torch.randint(len(memory), (4,))]))
    critic_opt.zero_grad()
    (critic(torch.cat([states, actions], 1)) - 1).square().mean().backward()
    critic_opt.step()
    actor_opt.zero_grad()
    (-critic(torch.cat([states, actor(states)], 1)).mean()).backward()
    actor_opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
