import torch
from torch import nn


class GraphNetwork(nn.Module):
    def __init__(self, links):
        super().__init__()
        self.register_buffer("links", links)
        self.edge_logits = nn.Parameter(torch.zeros_like(links))
        self.node_codes = nn.Parameter(0.3 * torch.randn(len(links), 3))
        self.gain = nn.Parameter(torch.ones(4))
        self.first = nn.Linear(3, 4)
        self.second = nn.Linear(4, 2)

    def mixing(self):
        strength = torch.sigmoid(self.edge_logits) * self.links
        return strength / strength.sum(1, keepdim=True)

    def forward(self, signals):
        nodes = self.node_codes + signals
        hidden = torch.tanh(self.mixing() @ self.first(nodes))
        hidden = hidden * self.gain.abs()
        shares = self.second(hidden).softmax(1)
        pinned = shares.clone()
        pinned[0] = 0.5
        return pinned
