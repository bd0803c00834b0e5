"""Programs for the watch, and what it said about them."""

import re

from tests.traces.watched import watched

HEAD = """\
import copy, hashlib, io, os, pickle, random, signal, sys, threading, traceback
import torch
from torch import nn
torch.manual_seed(0)
random.seed(0)
net = nn.Sequential(nn.Linear(3, 8), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Linear(8, 2))
opt = torch.optim.Adam(net.parameters())
def train(steps, model=net):
    for _ in range(steps):
        opt.zero_grad()
        (model(torch.randn(4, 3)).square().sum() + 1).sqrt().backward()
        opt.step()
"""
FINGERPRINT = """
tensors = [*net.state_dict().values(), torch.get_rng_state()]
print(hashlib.sha256(b"".join(each.numpy().tobytes() for each in tensors)).hexdigest(), random.random())
"""
OVERWRITES = """
y = net(torch.randn(4, 3)).sigmoid()
y += 1  # culprit
y.sum().backward()
"""


def run_watched(folder, text, **options):
    (folder / "train.py").write_text(text)
    return watched(folder, "train.py", **options)


def marked(errors):
    """The kind that was printed, and the source line that is marked as the culprit."""
    errors = re.sub(r"\x1b\[[\d;]*m", "", errors)
    kind, line = re.search(r"autofix(?:, rank \d+)?: ([\w-]+):", errors), re.search(r"\d │ (.*)\n *│ *\^", errors)
    assert kind and line, errors
    return kind[1], line[1].strip()
