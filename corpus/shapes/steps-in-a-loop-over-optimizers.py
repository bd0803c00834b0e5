# expect: early-step
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"enc": nn.Sequential(nn.Linear(3, 3), nn.Tanh()), "dec": nn.Linear(3, 3)})
opts = [torch.optim.SGD(net[name].parameters(), lr=0.1) for name in ("dec", "enc")]
for step in range(5):
    x = torch.randn(4, 3)
    rebuilt = net["dec"](net["enc"](x))
    losses = [F.mse_loss(rebuilt, x), F.l1_loss(rebuilt, x)]
    for opt, loss in zip(opts, losses):
        opt.zero_grad()
        loss.backward(retain_graph=True)  #-
        opt.step()  #-
        loss.backward(retain_graph=True, inputs=opt.param_groups[0]["params"])  #+
    for opt in opts:  #+
        opt.step()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
