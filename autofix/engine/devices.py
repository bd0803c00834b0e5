"""What a report says about `--device cpu`."""

from __future__ import annotations

import re

from autofix.model.job import Device
from autofix.model.run import Run

_NO_GPU = re.compile(
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|deserialize object on a (?:CUDA|MPS)|without ATen_cuda"
    r"|torch\.cuda\.\w+ not available|attribute '_cuda_|dummy base class|have NCCL built in|no GPUs found"
    r"|not linked with support for (?:cuda|mps)|from the '(?:CUDA|MPS)' backend|Cannot access accelerator device"
    r"|No supported gpu backend|(?:CUDA|MPS)Accelerator` can not run|assert .*(?:cuda|mps)\.is_available"
    r"|(?:no|requires?|needs?) (?:an? )?(?:cuda|gpu)\b|(?:cuda|gpu|mps) (?:is )?(?:not available|required)"
    r"|DataParallel' object has no attribute '(?:output_device|src_device_obj)|assert (?!not )\S*\.is_(?:cuda|mps)\b"
    r"|\.device_ids\[0\].*\n(?:.*\n)?.*IndexError",
    re.IGNORECASE,
)
# With no GPU to describe, torch's code for one trips over its own placeholders.
_TRIPPED = re.compile(
    r'[/\\]torch[/\\](?:cuda|mps)[/\\]\w+\.py", line .*\n(?:(?:\[rank\d+\]: )?    .*\n)*'
    r"(?:\[rank\d+\]: )?(?:Type|Attribute)Error: .*(?:NoneType|torch\._C)"
)
_LAST_LINES = 8
_SUGGESTION = "The script needs a GPU that it did not find. `--device cpu` runs it on the CPU, with no change to it."
_BEYOND_THE_CPU = (
    "The script uses a GPU in a way that `--device cpu` cannot stand in for. Run autofix where it has one."
)
_ON_THE_CPU = (
    "Everything was checked on the CPU, in place of CUDA or MPS (`--device cpu`). "
    "A GPU rounds otherwise and draws other random numbers."
)


def device_notes(run: Run, device: Device) -> tuple[str, ...]:
    """`run` is the script's first."""
    if run.ending != "crashed":
        return (_ON_THE_CPU,) if device == "cpu" else ()
    lines = run.error_tail.splitlines()
    # A launcher prints its own error after the script's.
    errors = "\n".join(lines[-_LAST_LINES:] + [line for line in lines if "Error: " in line])
    if _NO_GPU.search(errors) or _TRIPPED.search(run.error_tail):
        return (_BEYOND_THE_CPU if device == "cpu" else _SUGGESTION,)
    return ("The script ran on the CPU, in place of a GPU (`--device cpu`).",) if device == "cpu" else ()
