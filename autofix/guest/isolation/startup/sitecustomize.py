"""The way into the user's interpreter, which has none of our packages.

This folder is on a run's PYTHONPATH, so every Python that the run starts imports this file. The host runs it as a
script. Both load the package above by its path.
"""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = "_autofix_guest"


def load_package() -> None:
    spec = ModuleSpec(PACKAGE, SourceFileLoader(PACKAGE, os.path.join(HERE, os.pardir, "__init__.py")))
    package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
    package.__spec__ = spec
    package.__path__ = spec.submodule_search_locations = [os.path.dirname(HERE)]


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
if PACKAGE not in sys.modules:
    load_package()
if __name__ == "__main__":
    module, function = sys.argv[1].split(":")
    getattr(importlib.import_module(f"{PACKAGE}.{module}"), function)(*sys.argv[2:])
else:
    importlib.import_module(f"{PACKAGE}.hooks").join_run()
    import_users_own()
