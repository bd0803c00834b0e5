"""Small programs for the tests of whole commands."""

HOISTED = """\
import torch

w, bias = torch.tensor([-1.0, 2.0], requires_grad=True), torch.zeros(1, requires_grad=True)
optimizer = torch.optim.SGD([w, bias], lr=0.1)
scale = w.sigmoid()
for step in range(5):
    loss = (scale + bias - 1).pow(2).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""
REPAIRED = HOISTED.replace(
    "scale = w.sigmoid()\nfor step in range(5):\n", "for step in range(5):\n    scale = w.sigmoid()\n"
)

# Without an optimizer, which takes a new interpreter as long to import as torch does.
HEALTHY = """\
import torch

w = torch.tensor([-1.0, 2.0], requires_grad=True)
for step in range(5):
    scale = w.sigmoid()
    scale = scale * 2
    scale.sum().backward()
    with torch.no_grad():
        w -= 0.1 * w.grad
    w.grad = None
"""
IN_PLACE = HEALTHY.replace("scale = scale * 2", "scale *= 2")
