# expect: undecided leaked-gradient
import torch
from torch import nn

torch.manual_seed(1)
x, y = torch.randn(16, 3), torch.randn(16, 1)
net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
judge = nn.Linear(1, 1)
opt, judge_opt = torch.optim.SGD(net.parameters(), lr=0.1), torch.optim.SGD(judge.parameters(), lr=0.1)
for step in range(8):
    judge_opt.zero_grad()  #+
    (judge(y).square().mean() - 0.01 * step * judge(net(x)).square().mean()).backward()
    judge_opt.step()
    judge_opt.zero_grad()
    opt.zero_grad()
    judge(net(x)).square().mean().backward()
    opt.step()
print(*(f"{value:.6f}" for value in net(x).flatten()[:4].tolist()))
