"""`autofix mcp`: the engine as tools for a coding agent, over the Model Context Protocol."""

from autofix.fronts.mcp.server import serve
from autofix.fronts.mcp.setup import Setup

__all__ = ["Setup", "serve"]
