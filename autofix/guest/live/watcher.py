"""Puts the watch's pieces together."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch

from ..isolation.patching import when_imported
from ..tracer import compiled
from ..tracer.sites import count_sites
from . import Settings
from .calls import Calls
from .guard import guarded, keep_from_compiler
from .ledger import Ledger
from .origins import Origins
from .patching import before
from .reports import Reports
from .spoilage import Spoilage
from .steps import Steps
from .writes import Writes

_MOST_SITES = 10_000
"""Each stack is remembered, and a model that recurses over its input never runs out of new ones."""


class Watcher:
    def __init__(self, settings: Settings) -> None:
        self._is_late = "torch._dynamo.eval_frame" in sys.modules
        self.ledger = Ledger()
        self.writes = Writes()
        self.origins = Origins(self.writes.before_flagged, self._do_chores)
        self.spoilage = Spoilage(self)
        self.reports = Reports(self, settings)
        self.calls = Calls(self)
        Steps(self)
        when_imported("torch._dynamo.eval_frame", self._hide_from_compiler)
        when_imported("torch._dynamo.output_graph", self._yield_to_compiler)

    @guarded
    def _hide_from_compiler(self, module: Any) -> None:
        """Every optimizer imports it. A job that was under way before the watch may have compiled already."""
        compiled.keep_out(__name__.rsplit(".", 2)[0])
        hide = functools.partial(keep_from_compiler, torch._C._dynamo.eval_frame.set_eval_frame)
        if self._is_late:
            hide()
        else:
            before(module.OptimizeContext, "__init__", hide)

    @guarded
    def _yield_to_compiler(self, module: Any) -> None:
        """It looks into `torch.Tensor` without asking descriptors, and would compile again whenever they change."""
        before(module.OutputGraph, "__init__", self.writes.stop)

    def _do_chores(self) -> None:
        if count_sites() > _MOST_SITES:
            self.origins.stop()
            self.writes.stop()
        self.writes.tick()
        self.reports.tick()
