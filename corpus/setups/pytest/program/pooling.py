import torch
from torch import nn


class Pooling(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.score = nn.Linear(width, 1)

    def forward(self, tokens, padding=None):
        weights = torch.softmax(self.score(tokens).squeeze(-1), dim=-1)
        if padding is not None:
            weights[padding] = 0
        return (weights.unsqueeze(-1) * tokens).sum(1)
