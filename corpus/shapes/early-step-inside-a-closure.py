# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(8, 3), torch.randn(8, 1)
net, critic = nn.Linear(3, 1), nn.Linear(1, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
critic_opt = torch.optim.SGD(critic.parameters(), lr=0.1)


def closure():
    opt.zero_grad()
    fake = net(x)
    loss = (critic(fake) - 1).square().mean()
    critic_opt.zero_grad()
    critic_loss = critic(fake.detach()).square().mean() + (critic(y) - 1).square().mean()
    critic_loss.backward()
    loss.backward(inputs=list(net.parameters()))  #+
    critic_opt.step()
    loss.backward()  #-
    return loss


for step in range(5):
    opt.step(closure)
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
