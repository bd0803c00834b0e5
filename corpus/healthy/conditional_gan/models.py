import torch
from torch import nn


class Conditioned(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.label_codes = nn.Embedding(3, 2)
        self.layers = nn.Sequential(nn.Linear(inputs + 2, 8), nn.Tanh(), nn.Linear(8, outputs))

    def forward(self, x, labels):
        return self.layers(torch.cat([x, self.label_codes(labels)], 1))
