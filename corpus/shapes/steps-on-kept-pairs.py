# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for episode in range(2):
    seen, guesses = [], []
    for _ in range(3):
        x = torch.rand(2)
        seen.append(x)
        guesses.append(net(x))
    for guess, goal in zip(guesses, torch.rand(3)):  #-
    for x, goal in zip(seen, torch.rand(3)):  #+
        guess = net(x)  #+
        opt.zero_grad()
        (guess - goal).square().sum().backward()
        opt.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
