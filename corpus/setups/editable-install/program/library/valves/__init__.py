from valves.layers import Valve

__all__ = ["Valve"]
