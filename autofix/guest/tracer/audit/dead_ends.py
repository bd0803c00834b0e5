"""Places that let no gradient through to the parameters behind them, whatever the values."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import torch
import torch.utils.checkpoint

from ..graph import Graph, name_of
from ..patching import wrap
from ..sites import Site, here

if TYPE_CHECKING:
    from ..recorder import Recorder

_FLAT = re.compile(r"(Round|Sign|Floor|Ceil|Trunc|Normal|Bernoulli|Poisson|Gt|Ge|Lt|Le|Eq|Ne)Backward")
_CALLS_WATCHED = 256


class DeadEnds:
    def __init__(self, recorder: Recorder) -> None:
        self._leaves = recorder.leaves
        self.checkpoints: dict[Site, int] = {}
        """Where a reentrant checkpoint is called, and how often that was without an input that needs a gradient."""
        wrap(torch.utils.checkpoint.CheckpointFunction, "apply", self._checkpoint)

    def through(self, graph: Graph) -> None:
        flat = {node for node in graph.origins if _FLAT.match(name_of(node))}
        sloped = graph.reachable(graph.roots, blocked=flat.__contains__) if flat else set()
        for node in sorted(flat, key=lambda each: graph.origins[each].serial):
            for below in (graph.reachable([node]) - sloped) & graph.leaves.keys():
                self._leaves.of(graph.leaves[below]).end = "flat", graph.origins[node].site

    def _checkpoint(self, apply: Any, *args: Any) -> Any:
        """Without an input that needs a gradient it records nothing, also for the parameters inside."""
        site = here()
        is_blind = not any(isinstance(given, torch.Tensor) and given.requires_grad for given in args)
        if not torch.is_grad_enabled() or self.checkpoints.setdefault(site, 0) > _CALLS_WATCHED or not is_blind:
            return apply(*args)
        self.checkpoints[site] += 1

        def note(module: Any, _: Any) -> None:
            for tensor in torch.nn.Module.parameters(module):
                if tensor.requires_grad:
                    self._leaves.of(tensor).end = "checkpoint", site

        # A module's `forward` that is handed over directly runs no hook.
        if (
            isinstance(owner := getattr(args[0], "__self__", None), torch.nn.Module)
            and getattr(args[0], "__name__", "") == "forward"
        ):
            note(owner, None)
        hook = torch.nn.modules.module.register_module_forward_pre_hook(note)
        try:
            return apply(*args)
        finally:
            hook.remove()
