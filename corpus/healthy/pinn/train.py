"""A physics-informed network that also finds the decay rate of its equation."""
import torch
from torch import nn

torch.manual_seed(19)
net = nn.Sequential(nn.Linear(1, 10), nn.Tanh(), nn.Linear(10, 1))
log_rate = torch.full((1,), -0.5, requires_grad=True)
optimizer = torch.optim.Adam([*net.parameters(), log_rate], lr=0.02)
measured_at = torch.linspace(0, 2, 6)[:, None]
measured = torch.exp(-1.3 * measured_at)


def residual(rate):
    t = (2 * torch.rand(10, 1)).requires_grad_()
    u = net(t)
    (slope,) = torch.autograd.grad(u.sum(), t, create_graph=True)
    return slope + rate * u


for step in range(14):
    optimizer.zero_grad()
    rate = log_rate.exp()
    physics = residual(rate).square().mean()
    data = (net(measured_at) - measured).square().mean()
    loss = data + 0.5 * physics
    loss.backward()
    optimizer.step()
    if step % 4 == 1:
        print(f"{step}: data {data.item():.6f} physics {physics.item():.6f}")
print(f"rate {log_rate.exp().detach().numpy()[0]:.6f}")
print(*(f"{p.norm():.6f}" for p in net.parameters()))
