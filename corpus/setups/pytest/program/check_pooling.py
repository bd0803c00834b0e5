import torch
from pooling import Pooling


def train(padding):
    torch.manual_seed(0)
    tokens, model = torch.randn(8, 5, 4), Pooling(4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    losses = []
    for step in range(6):
        loss = (model(tokens, padding) - tokens[:, 0]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print()
    print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
    return losses


def test_it_learns():
    losses = train(None)
    assert losses[-1] < losses[0]


def test_it_learns_with_padding():
    losses = train(torch.arange(5).expand(8, 5) > 2)
    assert losses[-1] < losses[0]


def test_shape():
    assert Pooling(4)(torch.ones(2, 3, 4)).shape == (2, 4)
