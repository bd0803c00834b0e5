"""Style transfer: the picture is trained, and the network is not."""
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(23)
extractor = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Conv2d(4, 4, 3), nn.Sigmoid())
content, style = torch.rand(1, 2, 7, 7), 3 * torch.rand(1, 2, 7, 7)


def gram(maps):
    flat = maps.flatten(2)[0]
    product = flat @ flat.t()
    return product / flat.shape[1]


content_target = extractor(content).detach()
with torch.no_grad():
    style_target = gram(extractor(style))

picture = (0.5 * torch.rand(1, 2, 7, 7)).requires_grad_()
optimizer = torch.optim.Adam([picture], lr=0.05)
for step in range(10):
    maps = extractor(picture)
    content_loss = 1000 * F.mse_loss(maps, content_target)
    style_loss = 3000 * F.mse_loss(gram(maps), style_target)
    total = content_loss + style_loss
    optimizer.zero_grad()
    total.backward()
    optimizer.step()
    picture.data.clamp_(0, 1)
    print(f"{step}: {total.item():.6f}")
print(f"brightness {picture.detach().squeeze().numpy().mean():.6f}, norm {picture.norm():.6f}")
