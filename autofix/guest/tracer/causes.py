"""Reads from an error's frames, or from its graph, which tensors it is about."""

from __future__ import annotations

from types import FrameType
from typing import Any

import torch

from . import variables
from .audit.functions import definition_of
from .graph import Graph, is_view, node_of
from .nodes import Clock, origin_of
from .sites import Site


def tensors_behind(symptom: str, frames: list[FrameType]) -> list[Any]:
    """The computed tensors that an optimizer or `deepcopy` has refused."""
    if symptom == "non-leaf":
        handed = frames[-1].f_locals.get("param_group", {}).get("params", [])
    elif symptom == "deepcopy":
        copied = next((frame.f_locals.get("x") for frame in frames if frame.f_code.co_name == "deepcopy"), None)
        handed = [frames[-1].f_locals.get("self"), *variables.inside(copied)]
    else:
        handed = []
    return [tensor for tensor in handed if isinstance(tensor, torch.Tensor) and tensor.grad_fn is not None]


def failed_node(graph: Graph) -> list[Site]:
    """Where the node that raised was made and, before that, where the user has written its `backward`."""
    failed = [node for node, origin in graph.origins.items() if origin is Clock.failed]
    written = [definition_of(getattr(type(node), "_forward_cls", None)) for node in failed]
    return [*filter(None, written), *([Clock.failed.site] if Clock.failed is not None else [])]


def unused_inputs(graph: Graph, inputs: Any) -> dict[str, Any]:
    """Their places, and where each was made if all are views, taken afterwards, of a tensor that was used."""
    used = {id(tensor) for tensor in graph.leaves.values()}
    places = [
        place for place, given in enumerate(inputs) if id(given) not in used and node_of(given) not in graph.origins
    ]
    computed = [node for node in (node_of(inputs[place]) for place in places) if node is not None]
    are_views = len(computed) == len(inputs) and all(_views_part_of(graph, node) for node in computed)
    return {"suspects": [origin_of(node).site for node in computed], "places": places, "reason": "view" * are_views}


def _views_part_of(graph: Graph, node: Any) -> bool:
    while is_view(node) and node not in graph.origins:
        node = graph.children(node)[0]
    return node in graph.origins or node in graph.leaves
