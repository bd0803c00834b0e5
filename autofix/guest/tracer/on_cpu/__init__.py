"""`--device cpu`: runs a script that is written for CUDA or MPS on the CPU.

Only the calls that name a device are replaced. A `TorchFunctionMode` would slow down every operation.
"""

from __future__ import annotations

from . import housekeeping, parallel, precision, tensors, whereabouts


def install() -> None:
    """Before the tracer, so that its wrappers lie on top and see the script's own calls."""
    for part in (tensors, whereabouts, precision, housekeeping, parallel):
        part.install()
