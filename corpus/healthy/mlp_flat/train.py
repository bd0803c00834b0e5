"""A classifier in one flat script."""
import torch
import torch.nn as nn

torch.manual_seed(1)
inputs = torch.randn(96, 6)
labels = (inputs[:, 0] * inputs[:, 1] > 0).long() + (inputs[:, 2] > 0.5).long()

model = nn.Sequential(
    nn.Linear(6, 16),
    nn.ReLU(),
    nn.Dropout(0.1),
    nn.Linear(16, 12),
    nn.Tanh(),
    nn.LeakyReLU(0.2),
    nn.Linear(12, 3),
)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)

for epoch in range(2):
    running = 0.0
    for x, y in zip(inputs.split(4), labels.split(4)):
        optimizer.zero_grad()
        logits = model(x)
        loss = criterion(logits, y)
        loss.backward()
        optimizer.step()
        running += loss.item()
    print(f"epoch {epoch}: {running / 24:.6f}")

scores = model(inputs).softmax(1).detach().numpy()
print(f"confidence {scores.max(1).mean():.6f}")
print(*(f"{p.norm():.6f}" for p in model.parameters()))
