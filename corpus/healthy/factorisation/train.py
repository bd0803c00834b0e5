"""Matrix factorisation with embeddings whose norm is capped at each look-up."""
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(29)
ratings = torch.rand(6, 6)
items = nn.Embedding(6, 3, max_norm=1.0)
regulars = (0.3 * torch.randn(4, 3)).requires_grad_()
newcomers = torch.zeros(2, 3, requires_grad=True)
optimizer = torch.optim.SGD([items.weight, regulars, newcomers], lr=0.5)


def taste_matrix():
    return torch.tanh(torch.cat([regulars, newcomers]))


for step in range(12):
    users = torch.cat([regulars, newcomers])
    scores = torch.sigmoid(users @ items.weight.clone().t())
    popular = items(torch.randint(6, (2,)))
    masked = scores.masked_fill(ratings < 0.1, 0.0)
    terms = [F.mse_loss(masked, ratings), 0.1 * (taste_matrix() @ popular.t()).square().mean()]
    loss = torch.stack(terms).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"{step}: {loss.item():.6f}")
print(f"{items.weight.norm():.6f} {regulars.norm():.6f} {newcomers.norm():.6f}")
