"""Puts the watch's pieces together."""

from __future__ import annotations

from ..isolation.patching import when_imported
from ..tracer import compiled
from . import Settings
from .calls import Calls
from .guard import guarded
from .ledger import Ledger
from .origins import Origins
from .reports import Reports
from .spoilage import Spoilage
from .steps import Steps
from .writes import Writes


class Watcher:
    def __init__(self, settings: Settings) -> None:
        self.ledger = Ledger()
        self.writes = Writes()
        self.origins = Origins(self.writes.before_flagged)
        self.spoilage = Spoilage(self)
        self.reports = Reports(self, settings)
        self.calls = Calls(self)
        Steps(self)
        when_imported("torch._dynamo.eval_frame", guarded(lambda _: compiled.keep_out(__name__.rsplit(".", 2)[0])))

    def tick(self) -> None:
        """After every backward call and step."""
        self.origins.tick()
        self.writes.tick()
        self.reports.tick()
