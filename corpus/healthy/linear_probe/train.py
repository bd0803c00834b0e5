"""A probe on the features of a fixed backbone, which an object computes once."""
import torch
import torch.nn.functional as F
from torch import nn


class Probe:
    def __init__(self, backbone, examples, held_out):
        self.features = backbone(examples).detach()
        with torch.no_grad():
            unseen = backbone(held_out)
            self.centre = unseen.mean(0)
        self.head = nn.Linear(5, 2)
        self.optimizer = torch.optim.SGD(self.head.parameters(), lr=0.5)

    def fit(self, labels):
        for rows in torch.randint(len(labels), (12, 4)):
            self.optimizer.zero_grad()
            loss = F.cross_entropy(self.head(self.features[rows] - self.centre), labels[rows])
            loss.backward()
            self.optimizer.step()
            print(f"{loss.item():.6f}")


torch.manual_seed(34)
pretrained = nn.Sequential(nn.Linear(3, 5), nn.Tanh())
table = torch.randn(16, 3)
probe = Probe(pretrained, table, torch.randn(8, 3))
probe.fit((table[:, 0] > 0).long())
print(*(f"{p.norm():.6f}" for p in probe.head.parameters()))
