"""Adversarial domain adaptation with clipping, schedulers and a warm-up."""
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(26)
WARMUP = 2
features = nn.Sequential(nn.Linear(4, 6), nn.Tanh())
classifier = nn.Linear(6, 2)
domain_head = nn.Sequential(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 2))
task_weights = [*features.parameters(), *classifier.parameters()]
task_optimizer = torch.optim.SGD(task_weights, lr=0.3)
domain_optimizer = torch.optim.SGD(domain_head.parameters(), lr=0.6)
domain_schedule = torch.optim.lr_scheduler.StepLR(domain_optimizer, 3, 0.6)
origin = torch.arange(12) // 6

for iteration in range(12):
    x = torch.randn(12, 4) + origin[:, None]
    hidden = features(x)

    guesses = domain_head(hidden.detach())
    domain_loss = F.cross_entropy(guesses, origin)
    domain_optimizer.zero_grad()
    domain_loss.backward()
    nn.utils.clip_grad_norm_(domain_head.parameters(), 0.3)
    domain_optimizer.step()
    domain_schedule.step()

    confusion = F.cross_entropy(domain_head(hidden), 1 - origin)
    task_loss = F.cross_entropy(classifier(hidden[:6]), (x[:6, 0] > 0).long())
    if iteration >= WARMUP:
        task_loss = task_loss + 0.5 * confusion
    task_optimizer.zero_grad()
    task_loss.backward()
    task_optimizer.step()
    print(f"{iteration}: domain {domain_loss.item():.6f} task {task_loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in [*task_weights, *domain_head.parameters()]))
