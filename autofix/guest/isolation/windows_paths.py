"""The many names that Windows has for one file, brought to one."""

from __future__ import annotations

import functools
import ntpath
import re
from contextlib import suppress
from types import SimpleNamespace

VERBATIM = "\\\\?\\"
SHARES = "UNC"
_PREFIX = re.compile(r"\\\\[?.]\\(?:(?=[a-z]:\\)|(UNC\\))", re.IGNORECASE)
_DEVICE = re.compile(r"\\\\[?.]\\(?!Volume\{|GLOBALROOT)", re.IGNORECASE)
_SHORT = 230
"""Without the prefix, a folder's path may have 247 characters. We add a few to some names."""

_real = SimpleNamespace(**vars(ntpath))
"""Out of the redirection's reach."""


def plain(path: str) -> str:
    """Without the prefix that lifts the limit on its length."""
    found = _PREFIX.match(path)
    return path if not found else ("\\\\" if found[1] else "") + path[found.end() :]


def verbatim(path: str) -> str:
    if path.startswith(VERBATIM):
        return path
    return VERBATIM + (SHARES + path[1:] if path.startswith("\\\\") else path)


def usable(path: str) -> str:
    """Some native code does not understand the prefix, so only a long path gets it."""
    return verbatim(path) if len(path) > _SHORT else path


def absolute(name: str) -> str:
    return plain(_real._getfullpathname(name))


def is_device(name: str) -> bool:
    """Such as `nul` or a named pipe."""
    try:
        return bool(_DEVICE.match(absolute(name)))
    except (OSError, ValueError):
        return True


@functools.lru_cache(maxsize=4096)
def true_name(path: str) -> str:
    """Of a real file, past junctions, substituted drives and short names such as `RUNNER~1`."""
    with suppress(OSError):
        final = plain(_real._getfinalpathname(path))
        return path if final.startswith(VERBATIM) else final
    return path


def folder_for(drive: str) -> str:
    """The folder of a mirror that stands for `C:` or `\\\\server\\share`."""
    return SHARES + drive[1:] if drive.startswith("\\\\") else drive[0]


def unmirrored(inside: str) -> str:
    """The path for which a path from a mirror's top stands."""
    top, _, rest = inside.partition("\\")
    return f"\\\\{rest}" if top == SHARES else f"{top}:\\{rest}"
