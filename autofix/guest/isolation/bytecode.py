"""A second way into a run's Python processes, for one whose PYTHONPATH a shell has replaced.

Every interpreter imports `encodings` before `site`, and looks for its bytecode under PYTHONPYCACHEPREFIX. We point
that at a folder of the run, with bytecode that puts our `sitecustomize` on the path and then runs the real module.
"""

from __future__ import annotations

import encodings
import importlib.util
import marshal
import os
import sys

from .run import CACHE, STARTUP, Run

_UNCHECKED = (1).to_bytes(4, "little") + bytes(8)
"""The header of bytecode that is used without a look at its source."""
_SOURCE = """
__import__("sys").pycache_prefix = {prefix!r}
__import__("sys").path.insert(0, {startup!r})
exec(__spec__.loader.get_code(__name__))
"""


def plant(run: Run, users_prefix: str) -> None:
    plant_in(run.part(CACHE), users_prefix)


def plant_in(folder: str, users_prefix: str) -> None:
    """Bytecode belongs to one version and one library folder, so the run's own interpreter has to write it."""
    source = _SOURCE.format(prefix=users_prefix or None, startup=STARTUP)
    content = importlib.util.MAGIC_NUMBER + _UNCHECKED + marshal.dumps(compile(source, "<autofix>", "exec"))
    usual, sys.pycache_prefix = sys.pycache_prefix, folder
    try:
        paths = [importlib.util.cache_from_source(encodings.__file__, optimization=level) for level in ("", 1, 2)]
    finally:
        sys.pycache_prefix = usual
    os.makedirs(os.path.dirname(paths[0]), exist_ok=True)
    for path in paths:
        # Whole or not at all: real jobs share a folder, and no Python would start from half of this.
        partial = f"{path}.{os.urandom(4).hex()}"
        with open(partial, "wb") as file:
            file.write(content)
        os.replace(partial, path)
