"""One causal attention block with a fused projection and learned positions."""
import torch
import torch.nn.functional as F
from torch import nn

WIDTH, LENGTH, SYMBOLS = 8, 5, 7


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.project = nn.Linear(WIDTH, WIDTH)
        self.log_sharpness = nn.Parameter(torch.zeros(()))
        self.register_buffer("future", torch.ones(LENGTH, LENGTH).triu(1).bool())

    def forward(self, x):
        q, k, v = self.qkv(x).split(WIDTH, dim=-1)
        q = q * WIDTH**-0.5
        sharpness = self.log_sharpness.exp()
        scores = sharpness * (q @ k.transpose(1, 2))
        attention = scores.masked_fill(self.future, -1e4).softmax(-1)
        attention = F.dropout(attention, 0.1)
        return self.project(attention @ v)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.symbols = nn.Embedding(SYMBOLS, WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(LENGTH, WIDTH))
        self.attend = Attention()
        self.norm = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 12), nn.GELU(), nn.Linear(12, WIDTH))
        self.head = nn.Linear(WIDTH, SYMBOLS)

    def forward(self, tokens):
        x = self.symbols(tokens) + self.positions
        x = x + self.attend(self.norm(x))
        x = x + self.mlp(x)
        return self.head(x)


torch.manual_seed(6)
net = Transformer()
optimizer = torch.optim.AdamW(net.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(1.0, (n + 1) / 4))
for iteration in range(10):
    tokens = torch.randint(SYMBOLS, (4, LENGTH))
    loss = F.cross_entropy(net(tokens).transpose(1, 2), (tokens + 1) % SYMBOLS)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    optimizer.step()
    schedule.step()
    print(f"{iteration}: {loss.item():.6f}")
print(*(f"{p.norm():.6f}" for p in net.parameters()))
