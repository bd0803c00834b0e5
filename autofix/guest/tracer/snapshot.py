"""Writes a graph out, with the variables that hold its tensors."""

from __future__ import annotations

import functools
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable, Protocol

import torch
from torch import nn

from . import variables
from .graph import Graph, name_of
from .leaves import Leaves, Trainer
from .modules import Modules
from .nodes import Clock, origin_of

if TYPE_CHECKING:
    from .recorder import Recorder


class Optimizers(Protocol):
    def trainers(self) -> list[Trainer]: ...
    def trainer_of(self, optimizer: Any) -> Trainer: ...
    def knows(self, candidate: Any) -> bool: ...
    def unwrapped(self, candidate: Any) -> Any: ...


def snapshot(graph: Graph, frames: list[FrameType], recorder: Recorder, probe: bool) -> dict[str, Any]:
    """`probe` reads every saved tensor to see which are gone. That can re-run a checkpoint, so it suits a last look."""
    is_broken = _is_broken if probe else lambda *_: False
    return describe_graph(graph, frames, recorder.leaves, recorder.updates, recorder.modules, is_broken)


def describe_graph(
    graph: Graph,
    frames: list[FrameType],
    leaves: Leaves,
    updates: Optimizers,
    modules: Modules | None,
    is_broken: Callable[[Any, int], bool],
) -> dict[str, Any]:
    numbers = {node: number for number, node in enumerate([*graph.bottom_up(), *graph.leaves])}
    homes = modules.homes() if modules else {}
    nodes = []
    for node in numbers:
        if node in graph.leaves:
            leaf = leaves.of(graph.leaves[node])
            trainers = [trainer.number for trainer in leaf.trainers]
            built = homes.get(id(graph.leaves[node]))
            serial = modules.birth_of(graph.leaves[node])[0] if modules else -1
            nodes.append({"name": "Leaf", "born": serial, "trainers": trainers, "time": leaf.updated, "built": built})
            continue
        origin = graph.origins[node]
        nodes.append(
            {
                "name": name_of(node),
                "site": origin.site,
                "time": origin.time,
                "serial": origin.serial,
                "remade": origin.site.last_node,
                "visitor": origin.visitor,
                "children": [numbers[child] for child in graph.children(node)],
                "view": graph.is_live_view(node),
                "failed": origin is Clock.failed,
                "broken": is_broken(node, origin.visitor),
            }
        )
    leaf_numbers = {id(tensor): numbers[node] for node, tensor in graph.leaves.items()}
    return {
        "roots": [numbers[root] for root in graph.roots],
        "nodes": nodes,
        "variables": _variables(frames, numbers, leaf_numbers, leaves, updates),
    }


@functools.lru_cache(maxsize=None)
def saved_names(kind: type) -> list[str]:
    if hasattr(kind, "saved_tensors"):
        return ["saved_tensors"]
    return [name[len("_raw") :] for name in dir(kind) if name.startswith("_raw_saved_")]


def _is_broken(node: Any, visitor: int) -> bool:
    try:
        for name in saved_names(type(node)):  # type: ignore[arg-type]
            getattr(node, name)
    except RuntimeError as error:
        # The failed call has itself freed the nodes that it got through.
        return "inplace operation" in str(error) or visitor >= 0
    return False


def _variables(
    frames: list[FrameType], numbers: dict[Any, int], leaf_numbers: dict[int, int], leaves: Leaves, updates: Optimizers
) -> list[dict[str, Any]]:
    trained = {frozenset(leaf.number for leaf in trainer.leaves): trainer.number for trainer in updates.trainers()}
    found = []
    for depth, frame in enumerate(frames):
        for path, value in variables.walk(frame):
            fields: dict[str, Any] = {}
            if issubclass(type(value), torch.Tensor):
                fields = _describe_tensor(value, numbers, leaf_numbers, leaves)
            elif (optimizer := updates.unwrapped(value)) is not None:
                fields = {"role": "optimizer", "optimizer": updates.trainer_of(optimizer).number}
            elif issubclass(type(value), nn.Module):
                held = [leaves.find(tensor) for tensor in value.parameters()]
                owners = {trainer.number for leaf in held if leaf for trainer in leaf.trainers}
                whole = trained.get(frozenset(leaf.number if leaf else -1 for leaf in held))
                if len(owners) == 1:
                    fields = {"role": "part" if whole is None else "network", "optimizer": owners.pop()}
            elif hasattr(type(value), "get_last_lr") and updates.knows(getattr(value, "optimizer", None)):
                fields = {"role": "scheduler", "optimizer": updates.trainer_of(value.optimizer).number}
            elif type(value) is list and value:
                fields = {"role": "list", "length": len(value)}
            if fields:
                found.append({"depth": depth, "path": path, **fields})
    return found


def _describe_tensor(tensor: Any, numbers: dict[Any, int], leaf_numbers: dict[int, int], leaves: Leaves) -> Any:
    try:
        node = tensor.grad_fn
    except RuntimeError:  # a view whose base was overwritten
        return {}
    if node is not None:
        origin = origin_of(node)
        return {
            "role": "tensor",
            "node": numbers.get(node),
            "site": origin.site,
            "operation": name_of(node),
            "time": origin.time,
            "visitor": origin.visitor,
            "scalar": tensor.numel() == 1,
        }
    if not tensor.requires_grad:
        return {}
    fields: dict[str, Any] = {"role": "leaf", "node": leaf_numbers.get(id(tensor))}
    for trainer, place in leaves.of(tensor).trainers.items():
        fields.update(optimizer=trainer.number, place=place)
    return fields
