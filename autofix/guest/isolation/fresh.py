"""Whether a fork of the server, which has imported torch already, would differ from a new interpreter."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress

from .run import Run

_GPU_DEVICES = ("/dev/nvidia", "/dev/dxg", "/dev/kfd")
"""CUDA, CUDA under WSL 2, and ROCm."""
_IMPORTS_TORCH = re.compile(rb"(?:^|;)\s*(?:from\s+|import\s+(?:[\w. ]+,\s*)*)torch\b", re.MULTILINE)
_SETS_VARIABLES = re.compile(rb"\b(?:environ|putenv|load_dotenv|run_line_magic\('(?:set_)?env)\b")
_READ_AT_IMPORT = re.compile(
    rb"\b(?:load_dotenv\b|(?:PY)?TORCH|(?:G?OMP|KMP|MKL|OPENBLAS|VECLIB|NUMEXPR|NPY|ATEN|DNNL|ONEDNN|CUDA_MODULE)_)"
)


def needs_fresh_process(run: Run) -> bool:
    return bool(run.unmountable) or _holds_a_gpu() or _hides_a_loaded_module(run) or _configures_torch(run)


def _script(run: Run) -> str:
    """A notebook's cells are a script that its runner is given."""
    return next((word for word in run.command[1:2] if word in run.sources), run.command[0])


def _holds_a_gpu() -> bool:
    """A GPU's driver does not survive a fork, and some builds open it on import."""
    return any(os.path.realpath(f"/proc/self/fd/{n}").startswith(_GPU_DEVICES) for n in os.listdir("/proc/self/fd"))


def _hides_a_loaded_module(run: Run) -> bool:
    script = os.path.realpath(os.path.join(run.cwd, _script(run)))
    folder = run.cwd if run.command[0] == "-m" else script if os.path.isdir(script) else os.path.dirname(script)
    names = [os.path.basename(path) for path in run.sources]
    with suppress(OSError):
        names += os.listdir(folder)
    for name in names:
        if name.endswith(".py"):
            if name != "__main__.py" and name[:-3] in sys.modules:
                return True
        elif name in sys.modules and os.path.exists(os.path.join(folder, name, "__init__.py")):
            return True
    return False


def _configures_torch(run: Run) -> bool:
    for path in _first_files(run):
        path = os.path.realpath(os.path.join(run.cwd, path))
        with suppress(OSError), open(run.stored(path) if path in run.sources else path, "rb") as file:
            head, *rest = _IMPORTS_TORCH.split(file.read(), maxsplit=1)
            if _SETS_VARIABLES.search(head) and _READ_AT_IMPORT.search(head):
                return True
            if rest:
                return False
    return False


def _first_files(run: Run) -> list[str]:
    """The files that the command runs, in order, as far as they are in the project."""
    if run.command[0] != "-m":
        return [_script(run), os.path.join(run.command[0], "__main__.py")]
    parts = run.command[1].split(".")
    packages = [os.path.join(*parts[: depth + 1], "__init__.py") for depth in range(len(parts))]
    return [*packages, os.path.join(*parts) + ".py", os.path.join(*parts, "__main__.py")]
