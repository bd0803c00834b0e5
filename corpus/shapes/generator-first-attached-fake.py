# expect: missing-detach
import torch
from torch import nn

torch.manual_seed(1)
net = nn.ModuleDict({"g": nn.Sequential(nn.Linear(3, 3), nn.Tanh()), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
opt_g, opt_d = (torch.optim.SGD(net[name].parameters(), lr=0.1) for name in "gd")


class Gan:
    def forward(self):
        self.fake = net["g"](torch.randn(4, 3))

    def backward_g(self):
        (-net["d"](self.fake).mean()).backward()

    def backward_d(self):
        pair = torch.cat([self.fake, torch.randn(4, 3)])  #-
        pair = torch.cat([self.fake.detach(), torch.randn(4, 3)])  #+
        net["d"](pair).square().mean().backward()


gan = Gan()
for step in range(5):
    gan.forward()
    opt_g.zero_grad()
    gan.backward_g()
    opt_g.step()
    opt_d.zero_grad()
    gan.backward_d()
    opt_d.step()
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
