"""Which names a piece of code reads and writes. A name is a dotted path, such as `self.state`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

import libcst as cst

from autofix_transforms.analysis.source import Source

GROWS = frozenset({"append", "appendleft", "extend", "insert", "add", "update", "setdefault"})


def dotted(node: cst.CSTNode | None) -> str | None:
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute) and (base := dotted(node.value)):
        return f"{base}.{node.attr.value}"
    return None


def last_name(node: cst.CSTNode | None) -> str:
    """`step` for `self.opt.step` and for `step`."""
    if isinstance(node, cst.Attribute):
        return node.attr.value
    return node.value if isinstance(node, cst.Name) else ""


def is_inplace_name(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__") and name != "requires_grad_"


def root(node: cst.CSTNode) -> cst.BaseExpression | None:
    """The variable that an indexed or chained expression starts from: `self.h` in `self.h[0].view(-1)`."""
    while isinstance(node, cst.BaseExpression):
        if dotted(node):
            return node
        if isinstance(node, (cst.Subscript, cst.Attribute)):
            node = node.value
        elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
            node = node.func.value
        else:
            break
    return None


def keyword(call: cst.Call, name: str) -> cst.Arg | None:
    return next((arg for arg in call.args if arg.keyword is not None and arg.keyword.value == name), None)


def calls(source: Source, node: cst.CSTNode, *names: str) -> list[cst.Call]:
    return [call for call in source.find(node, cst.Call) if last_name(call.func) in names]


def receiver(call: cst.CSTNode) -> cst.BaseExpression | None:
    """`x` in `x.method()`."""
    call = call.value if isinstance(call, cst.Expr) else call
    return call.func.value if isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute) else None


def unpack(target: cst.BaseExpression) -> list[cst.BaseExpression]:
    if isinstance(target, (cst.Tuple, cst.List)):
        return [other_target for element in target.elements for other_target in unpack(element.value)]
    return [target]


def targets(statement: cst.CSTNode | None) -> list[cst.BaseExpression]:
    """What the statement itself assigns to."""
    if isinstance(statement, cst.Assign):
        return [other_target for target in statement.targets for other_target in unpack(target.target)]
    if isinstance(statement, (cst.AugAssign, cst.AnnAssign, cst.For, cst.NamedExpr)):
        return unpack(statement.target)
    return []


def _all_targets(source: Source, node: cst.CSTNode) -> list[cst.BaseExpression]:
    return [target for part in source.find(node, cst.CSTNode) for target in targets(part)]  # type: ignore[type-abstract]


def binds(source: Source, node: cst.CSTNode) -> set[str]:
    """The names that the code gives a new value."""
    return {name for target in _all_targets(source, node) if (name := dotted(target))}


def mutates(source: Source, node: cst.CSTNode) -> set[str]:
    """The names whose object the code changes."""
    changed: list[cst.CSTNode] = [target for target in _all_targets(source, node) if not dotted(target)]
    for call in source.find(node, cst.Call):
        method = last_name(call.func)
        is_statement = isinstance(source.parent(call), cst.Expr)
        if isinstance(call.func, cst.Attribute) and (is_inplace_name(method) or (method in GROWS and is_statement)):
            changed.append(call.func.value)
    return {name for each in changed if (name := dotted(root(each)))}


def writes(source: Source, node: cst.CSTNode) -> set[str]:
    return binds(source, node) | mutates(source, node)


def loads(source: Source, node: cst.CSTNode) -> list[cst.BaseExpression]:
    """Every longest dotted path that the code reads. A called method's name is not part of its path."""
    found: list[cst.BaseExpression] = []
    pending: list[tuple[cst.CSTNode, frozenset[cst.CSTNode]]] = [(node, frozenset())]
    while pending:
        current, stored = pending.pop()
        if dotted(current) and isinstance(current, cst.BaseExpression):
            if current not in stored:
                found.append(current)
            continue
        if not isinstance(current, cst.AugAssign):
            stored = stored | frozenset(targets(current))
        pending.extend((child, stored) for child in reversed(_read_parts(source, current)))
    return found


def _read_parts(source: Source, node: cst.CSTNode) -> list[cst.CSTNode]:
    if isinstance(node, (cst.Attribute, cst.Arg)):
        return [node.value]
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and dotted(node.func.value) != "self":
        return [node.func.value, *node.args]
    return source.children(node)


def reads(source: Source, node: cst.CSTNode) -> set[str]:
    own = {dotted(target) for loop in source.find(node, cst.CompFor) for target in unpack(loop.target)}
    return {name for load in loads(source, node) if (name := dotted(load)) and name.split(".")[0] not in own}


def is_within(name: str, holder: str) -> bool:
    return name == holder or name.startswith((holder + ".", holder + "["))


def touches(some: Iterable[str], others: Iterable[str]) -> bool:
    """Whether any of the names is one of the others, or a part of one."""
    holders = list(others)
    return any(is_within(name, holder) for name in some for holder in holders)


def parameters(function: cst.CSTNode) -> list[str]:
    if not isinstance(function, (cst.FunctionDef, cst.Lambda)):
        return []
    params = function.params
    starred = [each for each in (params.star_arg, params.star_kwarg) if isinstance(each, cst.Param)]
    return [each.name.value for each in (*params.posonly_params, *params.params, *params.kwonly_params, *starred)]


@functools.lru_cache(maxsize=32)
def imported(source: Source) -> frozenset[str]:
    aliases = source.find(source.module, cst.ImportAlias)
    return frozenset(alias.evaluated_alias or alias.evaluated_name.split(".")[0] for alias in aliases)


def is_torchs(source: Source, function: cst.CSTNode) -> bool:
    """Whether the file imports this from torch, under whatever name."""
    first = (dotted(function) or "").split(".")[0]
    for alias in source.find(source.module, cst.ImportAlias) if first in imported(source) else ():
        module = dotted(getattr(source.parent(alias), "module", None)) or alias.evaluated_name
        if first == (alias.evaluated_alias or alias.evaluated_name.split(".")[0]) and module.split(".")[0] == "torch":
            return True
    return False


def scope_of(source: Source, node: cst.CSTNode, name: str) -> cst.CSTNode:
    """The function whose variable a name is at this place, or else the module."""
    scope = source.scope(node)
    while scope is not source.module and name not in _locals(source, scope):
        scope = source.scope(scope)
    return scope


@functools.lru_cache(maxsize=256)
def _locals(source: Source, function: cst.CSTNode) -> frozenset[str]:
    own = [node for node in source.find(function, cst.CSTNode) if source.scope(node) is function]  # type: ignore[type-abstract]
    declared = {node.name.value for node in own if isinstance(node, cst.NameItem)}
    bound = {name for node in own for target in targets(node) if (name := dotted(target))}
    return frozenset({*parameters(function), *bound} - declared)


def mentions(source: Source, node: cst.CSTNode, variables: set[str]) -> list[cst.Name]:
    """Where the code reads or sets these variables."""
    found = (name for name in source.find(node, cst.Name) if name.value in variables)
    return [
        name for name in found if name not in (getattr(source.parent(name), part, None) for part in ("attr", "keyword"))
    ]


def fresh_name(source: Source, wanted: str) -> str:
    while re.search(rf"\b{re.escape(wanted)}\b", source.text):
        wanted += "_"
    return wanted
