"""Chooses the device for these tests, and builds the stand-in where there is no real one."""

import functools
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import platformdirs
from filelock import FileLock

from tests.cases import PYTHON

_SOURCES = Path(__file__).with_name("standin")
_PROBE = """
import torch
print("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "standin")
print(torch.__path__[0])
print(torch.__version__)
"""
_AS_DEFAULT = "import on_device, torch\ntorch.set_default_device(on_device.DEVICE)\n"


@functools.cache
def _probed():
    return subprocess.run([PYTHON, "-c", _PROBE], capture_output=True, text=True, check=True).stdout.splitlines()


def device():
    return os.environ.get("AUTOFIX_TEST_DEVICE") or _probed()[0]


def environment(as_default=False):
    """In which a program can import `on_device`, or finds that device made the default one."""
    folders = [_installed(), *[_installed() / "as_default"] * as_default, os.environ.get("PYTHONPATH")]
    return {"AUTOFIX_TEST_DEVICE": device(), "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders)))}


@functools.cache
def _installed():
    """Below `site-packages`, so that autofix does not take it for the user's code."""
    _, torch, version = _probed()
    sources = sorted(path for path in _SOURCES.iterdir() if path.is_file())
    key = hashlib.sha256(b"".join([f"{device()} {version}".encode(), *map(Path.read_bytes, sources)])).hexdigest()
    folder = platformdirs.user_cache_path("autofix", ensure_exists=True) / f"device-{key[:12]}" / "site-packages"
    last = folder / "as_default" / "sitecustomize.py"
    with FileLock(folder.parent.with_suffix(".lock")):
        if not last.exists():
            last.parent.mkdir(parents=True, exist_ok=True)
            for source in sources:
                shutil.copy(source, folder)
            if device() == "standin":
                _build(folder, torch)
            last.write_text(_AS_DEFAULT)
    return folder


def _build(folder, torch):
    """With no path to torch's libraries, which are loaded by then, so that any copy of this release can use it."""
    flags = ["-std=c++20", "-shared", "-fPIC", "-w", f"-I{torch}/include", f"-L{torch}/lib", "-lc10", "-ltorch_cpu"]
    subprocess.run(["c++", "standin.cpp", *flags, "-o", "libstandin.so"], cwd=folder, check=True)
