"""A student learns from a teacher's outputs, which are computed once."""
import torch
import torch.nn.functional as F
from torch import nn


def soft_labels(teacher, examples):
    with torch.no_grad():
        logits = 4 * teacher(examples)
    return logits.softmax(1)


def distil(student, teacher, examples):
    targets = soft_labels(teacher, examples)
    features = teacher[:2](examples).detach()
    optimizer = torch.optim.Adam(student.parameters(), lr=0.03)
    spent = 0.0
    for epoch in range(8):
        for rows in torch.randperm(18).split(6):
            predicted = student(torch.cat([examples[rows], features[rows]], 1)).log_softmax(1)
            loss = (-targets[rows] * predicted).sum(1).mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            spent += loss.item() * len(rows)
    return spent


torch.manual_seed(24)
large = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))
small = nn.Sequential(nn.Linear(10, 5), nn.ReLU(), nn.Dropout(0.1), nn.Linear(5, 3))
print(f"total loss {distil(small, large, torch.randn(18, 4)):.6f}")
print(*(f"{p.norm():.6f}" for p in small.parameters()))
