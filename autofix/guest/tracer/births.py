"""Finds the operation that makes the NaN or infinity which reaches a loss or a weight. This is slow."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any, Iterator

import torch
from torch.utils._pytree import tree_flatten

from .audit.finite import is_spoilt
from .boundary import Call
from .graph import Graph, name_of
from .nodes import Clock, origin_of
from .saved import storage_of
from .sites import here
from .sketch import UNREADABLE
from .snapshot import saved_names

if TYPE_CHECKING:
    from .recorder import Recorder

Birth = Any
"""The fields of a `birth` fact."""

_MASKS = re.compile(r"(S?Where|MaskedFill|Index|MaskedSelect)Backward")
_MOST_BIRTHS = 4
_current_node = getattr(torch._C, "_current_autograd_node", lambda: None)


class Births:
    def __init__(self, recorder: Recorder, since: int) -> None:
        from torch.utils._python_dispatch import TorchDispatchMode

        self._recorder, self._since = recorder, since
        self._origins: dict[int, Birth] = {}
        """By storage, for the tensors that are not finite."""
        self._latest: Birth = None
        self._spoiling: dict[Any, tuple[list[int], Birth]] = {}
        """By node: which of its gradients are not finite, and the birth if it was given finite ones."""
        run = self._run

        class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
            def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                return run(operation, args, kwargs or {})

        self._mode = Mode()  # type: ignore[no-untyped-call]
        Clock.checks_nan = False
        self._begin(0)

    def _begin(self, calls: int) -> None:
        if calls == self._since:
            self._mode.__enter__()  # type: ignore[no-untyped-call]

    def _run(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        schema, given = operation._schema, tree_flatten((args, kwargs))[0]
        if any(result.alias_info and not result.alias_info.is_write for result in schema.returns):
            return operation(*args, **kwargs)
        operands = [each for each in given if _is_plain(each)]
        spoilt = [
            (each, bool(each.isnan().any()), self._origins.get(storage_of(each)))
            for each in filter(is_spoilt, operands)
        ]
        written = [each for each in tree_flatten(args[:1])[0] if _is_plain(each)] if schema.is_mutable else []
        before = [each.clone() if written and each is written[0] else each for each in operands]
        result = operation(*args, **kwargs)
        for output in written or filter(_is_plain, tree_flatten(result)[0]):
            if is_spoilt(output):
                is_given = any(isinstance(each, float) and not math.isfinite(each) for each in given)
                birth = _inherited(output, spoilt) or _born(schema.name, output, before, is_given, spoilt)
                self._origins[storage_of(output)] = self._latest = birth
            elif output._base is None:
                self._origins.pop(storage_of(output), None)
        return result

    def through(self, call: Call, graph: Graph, roots: Any) -> None:
        if call.index < self._since or not call.accumulates:
            return
        for root in filter(is_spoilt, roots):
            self._write(self._origins.get(storage_of(root)))
        for node in graph.origins:
            node.register_hook(lambda made, given, node=node: self._passed(node, made, given))

    def _passed(self, node: Any, made: Any, given: Any) -> None:
        places = [place for place, gradient in enumerate(made) if is_spoilt(gradient)]
        if places:
            birth = None if any(map(is_spoilt, given)) else _born_backward(node, made[places[0]], given[0])
            self._spoiling[node] = places, birth

    def after_backward(self, call: Call, graph: Graph) -> None:
        spoiling, self._spoiling = self._spoiling, {}
        is_trained = self._recorder.updates.made == 0
        reaching = {
            node for node, tensor in graph.leaves.items() if is_trained or self._recorder.leaves.of(tensor).trainers
        }
        for node in graph.bottom_up() if spoiling else ():
            if any(node.next_functions[place][0] in reaching for place in spoiling.get(node, ((), None))[0]):
                reaching.add(node)
        born = {birth["stack"].frames[-1:]: node for node, (_, birth) in spoiling.items() if birth and node in reaching}
        nodes = list(born.values())[:_MOST_BIRTHS]
        self._write(*({**spoiling[node][1], "mask_stacks": list(_masks_above(graph, node))[:3]} for node in nodes))
        self._begin(call.index + 1)

    def crashed(self, error: BaseException) -> None:
        """The tensor that it complains of is in one of the innermost frames, or else was the last to be spoilt."""
        values: list[Any] = []
        trace = error.__traceback__
        while trace is not None:
            values, trace = [*trace.tb_frame.f_locals.values(), *values], trace.tb_next
        births = (self._origins.get(storage_of(value)) for value in values if _is_plain(value) and value.isnan().any())
        latest = self._latest
        self._write(next(filter(None, births), latest if latest and not latest["is_given"] else None))

    def _write(self, *births: Birth) -> None:
        for birth in filter(None, births):
            self._recorder.facts.write("birth", birth)
        if any(births):
            self._recorder.stop("budget")


def _is_plain(value: Any) -> bool:
    is_tensor = type(value) in (torch.Tensor, torch.nn.Parameter)
    return is_tensor and value.is_floating_point() and value.layout == torch.strided and not value.is_meta


def _inherited(output: Any, spoilt: list[tuple[Any, bool, Birth]]) -> Birth:
    """An infinity that the script has put there, as in a mask, is not to blame for a NaN that is made from it."""
    is_nan = bool(output.isnan().any())
    for _, has_nan, birth in sorted(spoilt, key=lambda operand: not operand[1]):
        if has_nan or not is_nan or (birth and not birth["is_given"]):
            return birth
    return None


def _born(operation: str, output: Any, operands: list[Any], is_given: bool, spoilt: list[Any]) -> Birth:
    node = _current_node()
    name = operation.partition("::")[2].strip("_")
    return {
        **_described(output, operands),
        "stack": here() if node is None else origin_of(node).site,
        "operation": name if node is None else _plain_name(node),
        "is_backward": node is not None,
        "is_given": is_given or name == "lift_fresh",
        "is_inherited": any(has_nan for _, has_nan, _ in spoilt),
    }


def _born_backward(node: Any, made: Any, given: Any) -> Birth:
    saved: list[Any] = []
    for name in sorted(saved_names(type(node)), key=lambda name: (name == "_saved_result", name != "_saved_self")):  # type: ignore[arg-type]
        try:
            saved += filter(_is_plain, tree_flatten(getattr(node, name))[0])
        except RuntimeError:  # a checkpoint hands each tensor out once
            continue
    is_aligned = given is not None and given.shape == made.shape
    silent = given[~made.isfinite()] == 0 if is_aligned else None
    is_masked = bool(silent.all()) if silent is not None else given is not None and bool((given == 0).any())
    return {
        **_described(made, [each.detach() for each in saved]),
        "stack": origin_of(node).site,
        "operation": _plain_name(node),
        "is_backward": True,
        "is_masked": is_masked,
        "is_inherited": any(bool(each.isnan().any()) for each in saved),
    }


def _plain_name(node: Any) -> str:
    return name_of(node).partition("Backward")[0].lower()


def _described(output: Any, operands: list[Any]) -> dict[str, Any]:
    bad = ~output.isfinite()
    first = tuple(bad.nonzero()[0].tolist())
    return {
        "value": float(output[first]),
        "count": int(bad.sum()),
        "total": output.numel(),
        "operands": [_value_at(operand, output, first) for operand in operands[:3] if operand.numel()],
    }


def _value_at(operand: Any, output: Any, index: tuple[int, ...]) -> float:
    """Of an operation that mixes elements, the operand's most extreme one."""
    try:
        return float(operand.expand_as(output)[index])
    except UNREADABLE:
        flat = operand.reshape(-1)
        return float(flat[flat.abs().argmax()])


def _masks_above(graph: Graph, start: Any) -> Iterator[Any]:
    above = {start}
    for node in graph.bottom_up():
        if not above.isdisjoint(graph.children(node)):
            above.add(node)
            if _MASKS.match(name_of(node)):
                yield graph.origins[node].site
