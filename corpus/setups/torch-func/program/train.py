import torch
from torch import nn
from torch.func import functional_call, grad, vmap

torch.manual_seed(0)
answers = torch.randn(24, 4)
groups = nn.functional.one_hot(answers[:, :3].argmax(1)).float()
model = nn.Linear(4, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)


def sample_loss(weights, answer, group):
    shares = functional_call(model, weights, (answer,)).exp()
    shares /= shares.sum()
    return -(group * shares.log()).sum()


for step in range(10):
    weights = {name: value.detach() for name, value in model.named_parameters()}
    each = vmap(grad(sample_loss), in_dims=(None, 0, 0))(weights, answers, groups)
    for name, parameter in model.named_parameters():
        parameter.grad = each[name].clamp(-0.5, 0.5).mean(0)
    optimizer.step()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
