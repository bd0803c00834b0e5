"""A conditional GAN with a gradient scaler, whose generator learns at every other step."""
import torch
import torch.nn.functional as F

from models import Conditioned

torch.manual_seed(31)
painter, inspector = Conditioned(3, 2), Conditioned(2, 1)
painter_optimizer = torch.optim.Adam(painter.parameters(), lr=0.02)
inspector_optimizer = torch.optim.Adam(inspector.parameters(), lr=0.03)
scaler = torch.amp.GradScaler("cpu", init_scale=8.0)

for batch in range(12):
    labels = torch.randint(3, (8,))
    real = torch.randn(8, 2) + labels[:, None]
    painted = painter(torch.randn(8, 3), labels)
    suspicion = inspector(painted.detach(), labels)
    inspector_loss = F.softplus(suspicion).mean() + F.softplus(-inspector(real, labels)).mean()
    inspector_optimizer.zero_grad()
    scaler.scale(inspector_loss).backward()
    scaler.step(inspector_optimizer)
    if batch % 2 == 1:
        painter_loss = F.softplus(-inspector(painted, labels)).mean()
        painter_optimizer.zero_grad()
        scaler.scale(painter_loss).backward()
        scaler.step(painter_optimizer)
    scaler.update()
    print(f"{batch}: {inspector_loss.item():.6f}")
print(*(f"{p.norm():.6f}" for net in (painter, inspector) for p in net.parameters()))
