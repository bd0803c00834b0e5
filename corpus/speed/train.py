"""The speed benchmark's workloads. Each fails at a chosen step, unless its fault is `none`, and ends five steps later."""
import argparse
import re
from pathlib import Path

import torch
from torch import nn


class TinyOps(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.RNNCell(8, 16), nn.Linear(16, 4)

    def forward(self, x):
        h = None
        for row in x.unbind(1):
            h = self.cell(row, h)
        return self.out(h)


def conv_net():
    blocks = [m for a, b in ((3, 16), (16, 32), (32, 32)) for m in (nn.Conv2d(a, b, 3), nn.BatchNorm2d(b), nn.ReLU())]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 4))


def transformer():
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 2)
    return nn.Sequential(layers, nn.Flatten(), nn.Linear(16 * 64, 4))


def large(width=5000, depth=4):
    return nn.Sequential(*(m for _ in range(depth) for m in (nn.Linear(width, width), nn.Tanh())), nn.Linear(width, 4))


MODELS = {
    "tiny-ops": (TinyOps, (16, 32, 8)),
    "conv-net": (conv_net, (16, 3, 20, 20)),
    "transformer": (transformer, (16, 16, 64)),
    "large": (large, (2, 5000)),
    "wide": (lambda: large(1000), (2, 1000)),
    "deep": (lambda: large(400, 24), (2, 400)),
}
parser = argparse.ArgumentParser()
parser.add_argument("model", choices=MODELS)
parser.add_argument("fault", choices=["in-place", "stale-graph", "none"])
parser.add_argument("fails_at", type=int)
parser.add_argument("--batch", type=int)
parser.add_argument("--anomaly", action="store_true")
parser.add_argument("--memory", action="store_true", help="print the resident anonymous memory after each forward, in kB")
parser.add_argument("--device-peak", action="store_true", help="print the most device memory that it held, in bytes")
parser.add_argument("--device-limit", type=int, help="in bytes")
args = parser.parse_args()
if args.device_peak or args.device_limit:
    import on_device
if args.device_limit:
    on_device.limit_memory(args.device_limit)

torch.manual_seed(0)
torch.autograd.set_detect_anomaly(args.anomaly)
build, (batch, *shape) = MODELS[args.model]
model = build()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3) if args.model in ("large", "wide", "deep") else torch.optim.Adam(model.parameters())
usual = torch.zeros(4)
for step in range(1, args.fails_at + 6):
    scores = torch.tanh(model(torch.randn(args.batch or batch, *shape)))
    if args.fault == "in-place" and step >= args.fails_at:
        scores += 0.1
    loss = (scores - usual - 0.5).square().mean()
    if args.memory:
        print(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1], flush=True)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if args.fault == "stale-graph" and step >= args.fails_at - 1:
        usual = 0.9 * usual + 0.1 * scores.mean(0)
if args.device_peak:
    print(on_device.peak_memory())
