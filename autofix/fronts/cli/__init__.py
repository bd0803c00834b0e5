"""The `autofix` command: one module for each subcommand.

Every one of them is imported to print `--help`, so they import rich, the engine and the sandbox only when called.
"""

from autofix.fronts.cli.app import main

__all__ = ["main"]
