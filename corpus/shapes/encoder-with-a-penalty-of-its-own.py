# expect: undecided shared-graph
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
encoder, decoder = nn.Linear(5, 2), nn.Linear(2, 5)
encoding, decoding = (torch.optim.SGD(net.parameters(), lr=0.1) for net in (encoder, decoder))
for step in range(8):
    x = torch.randn(8, 5)
    code = encoder(x).tanh()
    error = F.mse_loss(decoder(code), x)
    sparsity = (code.abs().mean() - 0.1).square()
    encoding.zero_grad()
    decoding.zero_grad()
    error.backward()  #-
    error.backward(retain_graph=True)  #+
    decoding.step()
    sparsity.backward()
    encoding.step()
print(*(f"{p.norm().item():.6f}" for p in [*encoder.parameters(), *decoder.parameters()]))
