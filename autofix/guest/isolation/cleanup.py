"""Removing what a run left."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from . import windows_paths
from .patching import real
from .run import SHARED_MEMORY


def forget_openmp() -> None:
    """LLVM's OpenMP registers each process in a file, which only a full exit would remove."""
    if sys.platform == "linux":
        with suppress(OSError):
            real.unlink(f"{SHARED_MEMORY}/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")


def remove_tree(top: str) -> None:
    """Also removes closed folders, such as the one that overlayfs keeps in its work folder."""
    # Imported late: every interpreter of a run loads this module.
    import shutil

    if os.name == "nt":
        top = windows_paths.verbatim(top)
    shutil.rmtree(top, ignore_errors=True)
    for folder, folders, files in os.walk(top):
        # Windows does not delete a read-only file.
        for name in folders + files if os.name == "nt" else folders:
            path = os.path.join(folder, name)
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(top, ignore_errors=True)
