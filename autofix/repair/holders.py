"""The variables that hold some tensors, by name."""

from __future__ import annotations

from collections.abc import Iterable

from autofix.model.flow import Shape
from autofix.model.graph import Variable, spell

_SEQUENCES = ("tuple", "namedtuple", "list", "deque", "either")


def shapes(variables: Iterable[Variable], by_key: bool = False) -> dict[str, Shape]:
    """Each variable's name without its trailing indices, and the containers that those go through."""
    found: dict[str, Shape] = {}
    for variable in variables:
        length = len(variable.path)
        while variable.path[length - 1][0] in (_SEQUENCES if by_key else (*_SEQUENCES, "dict")):
            length -= 1
        found.setdefault(spell(variable.path[:length]), tuple(kind for kind, _ in variable.path[length:]))
    return found


def last_name(variable: Variable) -> str:
    return next(key for kind, key in reversed(variable.path) if kind in ("name", "attribute"))
