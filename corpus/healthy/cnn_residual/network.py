import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        self.squeeze_gate = nn.Linear(channels, channels)
        self.activation = nn.ReLU()

    def forward(self, x):
        out = self.activation(self.norm(self.conv(x)))
        out = out + x
        gate = torch.sigmoid(self.squeeze_gate(out.mean((2, 3))))
        gate = gate * 2
        return out * gate[:, :, None, None]


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(1, 4, 3, padding=1)
        self.block = Block(4)
        self.head = nn.Linear(4, 3)
        with torch.no_grad():
            self.head.bias.fill_(0.1)

    def forward(self, images):
        x = F.relu(self.stem(images))
        x = F.dropout(x, 0.1, self.training)
        x = self.block(x)
        return self.head(x.mean((2, 3)))
