import torch
from torch import nn


class Growth(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rates):
        factors = rates.exp()
        ctx.save_for_backward(factors)
        return factors

    @staticmethod
    def backward(ctx, gradient):
        (factors,) = ctx.saved_tensors
        return gradient * factors


torch.manual_seed(0)
habitats = torch.randn(48, 4)
counts = (0.5 * habitats[:, :1]).exp()
model = nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(10):
    expected = Growth.apply(model(habitats))
    expected.clamp_(max=2.0)
    loss = (expected - counts).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
