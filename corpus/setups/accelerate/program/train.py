import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
soils = torch.randn(96, 5)
crops = (soils[:, 0] > soils[:, 1]).long()
model = nn.Sequential(
    nn.Linear(5, 12),
    nn.ReLU(),
    nn.Dropout(0.2, inplace=True),
    nn.Linear(12, 2),
)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
loader = DataLoader(TensorDataset(soils, crops), batch_size=8, shuffle=True)
accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
for batch, labels in loader:
    with accelerator.accumulate(model):
        loss = nn.functional.cross_entropy(model(batch), labels)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
