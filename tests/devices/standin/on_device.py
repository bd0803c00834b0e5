"""What the programs of corpus/devices import: the device under test, whichever that is."""

import os

import torch

DEVICE = os.environ["AUTOFIX_TEST_DEVICE"]
if DEVICE == "standin":
    import standin
module = getattr(torch, DEVICE)


def peak_memory():
    if DEVICE == "mps":  # it keeps no peak, but does not give memory back either
        return module.driver_allocated_memory()
    return module.max_memory_reserved() if DEVICE == "cuda" else module.max_memory_allocated()


def limit_memory(size):
    if DEVICE == "standin":
        standin.limit_memory(size)
    else:
        whole = module.recommended_max_memory() if DEVICE == "mps" else module.get_device_properties(0).total_memory
        module.set_per_process_memory_fraction(size / whole)


def allow_tf32():
    torch.backends.cuda.matmul.allow_tf32 = True
    if DEVICE == "standin":
        standin.tf32.value = True


def add_noise(size, parameters):
    """As of kernels that add up in another order in each run, and have no deterministic form."""
    if DEVICE == "standin":
        standin.noise.value = size
        return
    entropy = torch.Generator().manual_seed(int.from_bytes(os.urandom(4), "big"))

    def disturbed(gradient):
        return gradient * (1 + size * torch.randn(gradient.shape, generator=entropy, device="cpu")).to(gradient)

    for parameter in parameters:
        parameter.register_hook(disturbed)
