"""The way into the user's interpreter, which has none of our packages.

This folder is on the PYTHONPATH of a sandboxed run and of a watched job, so every Python that they start imports this
file. The host runs it as a script. All load our packages by their paths.
"""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))
ISOLATION = os.path.dirname(HERE)
PACKAGE = "_autofix_guest"


def load(name: str, folder: str, module: str) -> ModuleType:
    """A module of the package in that folder."""
    if name not in sys.modules:
        spec = ModuleSpec(name, SourceFileLoader(name, os.path.join(folder, "__init__.py")))
        package = sys.modules[name] = ModuleType(name)
        package.__spec__ = spec
        package.__path__ = spec.submodule_search_locations = [folder]
    return importlib.import_module(f"{name}.{module}")


def import_users_own() -> None:
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(HERE)]
if __name__ == "__main__":
    module, function = sys.argv[1].split(":")
    getattr(load(PACKAGE, ISOLATION, module), function)(*sys.argv[2:])
else:
    if "_AUTOFIX_RUN" in os.environ:
        load(PACKAGE, ISOLATION, "hooks").join_run()
    elif "_AUTOFIX_WATCH" in os.environ and sys.version_info >= (3, 8):
        load("_autofix_job", os.path.dirname(ISOLATION), "live").join_job()
    import_users_own()
