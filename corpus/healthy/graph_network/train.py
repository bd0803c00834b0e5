"""A graph network whose edge strengths are learned."""
import torch

from layers import GraphNetwork

torch.manual_seed(28)
links = ((torch.rand(6, 6) > 0.5) | torch.eye(6).bool()).float()
colours = torch.randint(2, (6, 1))
network = GraphNetwork(links)
optimizer = torch.optim.Adam(network.parameters(), lr=0.05)
for epoch in range(12):
    optimizer.zero_grad()
    shares = network(0.3 * torch.randn(6, 3))
    loss = -shares.gather(1, colours).log().mean()
    loss.backward()
    optimizer.step()
    print(f"{epoch}: {loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in network.parameters()))
