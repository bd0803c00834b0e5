"""`autofix mcp`"""

from __future__ import annotations

from typing import Annotated

import typer

from autofix.fronts.cli.flags import Network, Python, SandboxLayer, WeakConsent, Writable
from autofix.fronts.cli.parsing import working_folder
from autofix.model.job import Access, Device


def mcp(
    python: Python = None,
    device: Annotated[Device | None, typer.Option(help="`cpu` runs scripts for CUDA or MPS on the CPU.")] = None,
    allow_network: Network = False,
    writable: Writable = None,
    sandbox: SandboxLayer = None,
    allow_weak_sandbox: WeakConsent = False,
) -> None:
    """Serve coding agents over standard input and output, with the Model Context Protocol.

    Only these flags open the sandbox: no argument of a tool does, and no setting.
    """
    from autofix.fronts.cli.settings import load_settings
    from autofix.fronts.mcp import Setup, serve
    from autofix.run.sandbox import find_python

    cwd = working_folder()
    folders = tuple((cwd / folder).resolve() for folder in writable or ())
    access = Access(allow_network, folders, sandbox, allow_weak_sandbox)
    serve(Setup(cwd, python and find_python(python), access, device, load_settings))
