"""Fits the constants of a damped spring by differentiating through a simulation."""
import torch

DT = 0.1


def simulate(stiffness, damping, start):
    position, velocity = start * 1.0, torch.zeros(2, dtype=torch.float64)
    path = []
    for tick in range(6):
        force = -stiffness * position - damping * velocity
        velocity = velocity + DT * force
        position = position + DT * velocity
        path.append(position.clone())
    return torch.stack(path)


def main():
    torch.manual_seed(20)
    observed = simulate(4.0, 0.6, torch.tensor([1.0, -0.5], dtype=torch.float64)) + 0.01 * torch.randn(6, 2)
    root_stiffness = torch.tensor(1.5, dtype=torch.float64, requires_grad=True)
    damping = torch.tensor(0.25, dtype=torch.float64, requires_grad=True)
    start = torch.full((2,), 0.5, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([root_stiffness, damping, start], lr=0.08)
    for attempt in range(12):
        stiffness = root_stiffness**2
        misfit = (simulate(stiffness, damping, start) - observed).abs().mean()
        optimizer.zero_grad()
        misfit.backward()
        optimizer.step()
        with torch.no_grad():
            damping.clamp_(min=0.2)
        print(f"{attempt}: {misfit.item():.6f}")
    print(f"{root_stiffness.item():.6f} {damping.item():.6f} {start.norm():.6f}")


main()
