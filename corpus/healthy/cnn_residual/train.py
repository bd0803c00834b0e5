"""A residual network in two files, with clipping and a scheduler."""
import torch
import torch.nn.functional as F

from network import Classifier


def train_epoch(model, batches, optimizer):
    seen = []
    for images, labels in batches:
        loss = F.cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        seen.append(loss.item())
    return sum(seen) / len(seen)


def main():
    torch.manual_seed(2)
    batches = [(torch.randn(4, 1, 5, 5), torch.randint(3, (4,))) for _ in range(4)]
    model = Classifier()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.7)
    for epoch in range(3):
        print(f"epoch {epoch}: {train_epoch(model, batches, optimizer):.6f}")
        scheduler.step()
    print(*(f"{p.norm():.6f}" for p in model.parameters()))


if __name__ == "__main__":
    main()
