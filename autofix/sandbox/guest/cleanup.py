"""Removing what a run left."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress


def remove_tree(top: str) -> None:
    """Also removes closed folders, such as the one that overlayfs keeps in its work folder."""
    shutil.rmtree(top, ignore_errors=True)
    for folder, folders, files in os.walk(top):
        # Windows does not delete a read-only file.
        for name in folders + files if os.name == "nt" else folders:
            path = os.path.join(folder, name)
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(top, ignore_errors=True)
