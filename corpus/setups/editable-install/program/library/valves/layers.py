import torch
from torch import nn


class Valve(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gate = nn.Linear(width, width)

    def forward(self, flow):
        opening = torch.sigmoid(self.gate(flow))
        opening *= flow
        return opening
