"""`%autofix` leaves the device to its replay, and the kernel notices nothing of it."""

import os
import subprocess

from tests.cases import PYTHON
from tests.devices.support import environment

KERNEL = """
import threading, torch, on_device
from on_device import DEVICE, module
from autofix.fronts.magic.device import device_released

weight = torch.randn(256, 64).to(DEVICE).requires_grad_()
rows = weight.detach()[:2]
weight.sum().backward()
loss = (weight * 2).exp().sum()  # only the graph holds the result of `exp`
values, version, held = weight.detach().cpu(), weight._version, module.memory_allocated()
said = []

try:
    with device_released(globals(), said.append):
        assert module.memory_allocated() == 0 < held and said == ["Making room on the GPU"]
        raise KeyboardInterrupt
except KeyboardInterrupt:
    pass
assert module.memory_allocated() == held and weight._version == version
assert weight.cpu().equal(values) and rows.data_ptr() == weight.data_ptr()
loss.backward()
assert torch.allclose(weight.grad.cpu(), 1 + 2 * (2 * values).exp())

# A cell's thread could read a tensor meanwhile.
begun, over = threading.Event(), threading.Event()
threading.Thread(target=lambda: (begun.set(), over.wait()), daemon=True).start()
begun.wait()
with device_released(globals(), said.append):
    assert weight.cpu().equal(values) and len(said) == 1
over.set()
"""


def test_tensors_wait_on_the_host_and_come_back_as_they_were(standin):
    done = subprocess.run([PYTHON, "-c", KERNEL], env={**os.environ, **environment()}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
