"""Renames that only the sandbox makes impossible.

Two overlays are two devices, a real folder and a thrown-away one are too, and in a user namespace overlayfs cannot
rename a folder that exists on disk, or anything of another owner or group.
"""

from __future__ import annotations

import errno
import os
from typing import Any

from .patching import Function


def rename_or_move(rename: Function, src: Any, dst: Any, **options: Any) -> None:
    try:
        rename(src, dst, **options)
        return
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EOVERFLOW) or any(value is not None for value in options.values()):
            raise
    # Imported late: every interpreter of a run loads this module.
    import shutil

    source, target = os.fsdecode(src), os.fsdecode(dst)
    is_folder = os.path.isdir(source) and not os.path.islink(source)
    os.lstat(source)  # The target must outlive a rename of something that is not there.
    if os.path.lexists(target):
        (os.rmdir if is_folder else os.unlink)(target)
    if is_folder:
        shutil.copytree(source, target, symlinks=True)
        shutil.rmtree(source)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
        os.unlink(source)
