"""Two heads on one trunk, with a backward call for each task."""
import torch
import torch.nn.functional as F
from torch import nn


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Linear(5, 10)
        self.classify = nn.Linear(10, 3)
        self.regress = nn.Linear(10, 2)

    def forward(self, x):
        shared = self.trunk(x)
        logits = self.classify(shared)
        centre, width = self.regress(F.relu(shared)).unbind(1)
        centre = centre * 3
        return logits, centre, F.softplus(width) + 0.5


torch.manual_seed(17)
net = TwoHeads()
optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
log = {"class": [], "value": []}
for step in range(24):
    x = torch.randn(8, 5)
    logits, centre, width = net(x)
    class_loss = F.cross_entropy(logits, x[:, :3].argmax(1))
    value_loss = ((centre - x.sum(1)) ** 2 / width + width.log()).mean()
    optimizer.zero_grad()
    class_loss.backward(retain_graph=True)
    value_loss.backward()
    optimizer.step()
    log["class"].append(class_loss.item())
    log["value"].append(float(value_loss.detach()))
print(f"class {sum(log['class']):.6f} value {sum(log['value']):.6f}")
print(*(f"{p.norm():.6f}" for p in net.parameters()))
