# expect: early-step
import torch
from torch import nn

torch.manual_seed(1)


class Model:
    def __init__(self, net):
        self.g, self.d = net["g"], net["d"]
        self.opt_g, self.opt_d = (torch.optim.SGD(net[name].parameters(), lr=0.1) for name in "gd")

    def losses(self):
        fake = self.g(torch.randn(4, 3))
        self.loss_g = -self.d(fake).mean()
        self.loss_d = self.d(fake.detach()).square().mean()

    def update_d(self):
        self.opt_d.zero_grad()
        self.loss_d.backward()
        self.opt_d.step()

    def update_g(self):
        self.opt_g.zero_grad()
        self.loss_g.backward()
        self.opt_g.step()


net = nn.ModuleDict({"g": nn.Linear(3, 3), "d": nn.Sequential(nn.Linear(3, 1), nn.Tanh())})
model = Model(net)
for step in range(5):
    model.losses()
    model.update_d()  #-
    model.update_g()
    model.update_d()  #+
print(*(f"{p.norm().item():.6f}" for p in net.parameters()))
