# expect: missing-zero-grad
import torch
from on_device import DEVICE
from torch import nn

torch.manual_seed(0)
x = torch.randn(8, 4).to(DEVICE)
head = nn.Linear(4, 4).to(DEVICE)
opt = torch.optim.SGD(head.parameters(), lr=0.02)
scaler = torch.amp.GradScaler(DEVICE, init_scale=65536.0)
for step in range(20):
    opt.zero_grad() #+
    with torch.autocast(DEVICE, dtype=torch.float16):
        loss = nn.functional.mse_loss(head(x).float(), x + 8)
    scaler.scale(loss).backward()
    scaler.step(opt)
    scaler.update()
print(loss.item(), scaler.get_scale())
