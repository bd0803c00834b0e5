"""A two-layer network with bare tensors and no optimizer."""
import torch

torch.manual_seed(18)
points = torch.randn(20, 3)
heights = torch.sin(points).sum(1, keepdim=True)
first = (0.5 * torch.randn(3, 6)).requires_grad_()
second = (0.5 * torch.randn(6, 1)).requires_grad_()
offset = torch.zeros(1, requires_grad=True)
RATE = 0.1

for step in range(15):
    hidden = torch.tanh(points @ first)
    hidden = hidden / 2
    guess = hidden @ second + offset
    loss = ((guess - heights) ** 2).mean()
    loss.backward()
    with torch.no_grad():
        first -= RATE * first.grad
        second -= RATE * second.grad
    offset.data.sub_(RATE * offset.grad)
    for tensor in (first, second, offset):
        tensor.grad.zero_()
    if step % 5 == 4:
        print(f"{step}: {loss.item():.6f}")
print(f"{first.detach().numpy().std():.6f} {second.norm():.6f} {offset.item():.6f}")
