import torch
import torch.distributed as dist
from torch import nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 4)
        self.head = nn.Linear(4, 1)

    def forward(self, loads):
        strain = torch.relu(self.inner(loads))
        strain += loads
        return self.head(strain)


dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
loads = torch.randn(32, 4)
sag = loads.abs().sum(1, keepdim=True)
model = nn.parallel.DistributedDataParallel(Residual())
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(10):
    loss = nn.functional.mse_loss(model(loads), sag)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
if dist.get_rank() == 0:
    print(f"weights {sum(p.abs().sum().item() for p in model.parameters()):.5f}")
dist.destroy_process_group()
