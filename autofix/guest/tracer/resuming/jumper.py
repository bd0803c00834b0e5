"""Takes a later run from its opening to a snapshot: it draws the turns between from the loop, and runs none of them.

A run without a snapshot to go to only compares its losses with those of the first run.
"""

from __future__ import annotations

import io
import json
import os
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from ..nodes import Clock
from ..patching import wrap
from .graphs import needs_lost_graph
from .marks import DEVIATES, FOLDER, Loop, Marks, Skip
from .state import DEPARTURE, LOSS, LOSSES, Training, loss_of

if TYPE_CHECKING:
    from ..recorder import Recorder


class Jumper(Training):
    def __init__(self, recorder: Recorder, marks: Marks, facts: str) -> None:
        super().__init__(recorder, marks, facts)
        self._folder = os.path.join(facts, FOLDER)
        self._stops: list[dict[str, Any]] = recorder.plan.route["snapshots"]
        """The last is the goal. Those of outer loops lead to it."""
        self._proves_until: int | None = recorder.plan.route["proves_until"]
        self._losses = io.FileIO(os.path.join(self._folder, LOSSES))
        self._compares_until: int = recorder.plan.route["compares_until"]
        self._next: dict[str, Any] = {}
        self._skipped, self._has_left = 0, False
        wrap(recorder.boundary, "run_backward", self._guard)

    def _guard(self, run: Any, *args: Any, **kwargs: Any) -> Any:
        if needs_lost_graph(args[0] if args else kwargs["tensors"]):
            self._give_up("a graph from before the snapshot is needed")
        return run(*args, **kwargs)

    def _before_backward(self, roots: Any) -> None:
        if not self.backwards:
            self._streams.begin(None)
        if self.skipping:
            self._give_up("the script trains while its loop is skipped")
        if self._stops and self.backwards > self._stops[-1]["backwards"]:
            self._stray("the run did not pass the snapshot's place")
        must_repeat = self._stops or self.backwards <= (self._proves_until or -1)
        if (must_repeat or self.backwards < self._compares_until) and not self._repeats(loss_of(roots)):
            if must_repeat:
                self._stray(f"backward call {self.backwards + 1} has another loss than in the first run")
            if self.backwards < self._compares_until:
                self._compares_until = 0
                io.FileIO(os.path.join(self._folder, DEVIATES), "w").close()

    def _repeats(self, loss: bytes | None) -> bool:
        self._losses.seek(self.backwards * LOSS.size)
        return self._losses.read(LOSS.size) in (loss, b"")

    def _stray(self, reason: str) -> None:
        """A run that has skipped nothing can simply go on."""
        if self._has_left or self._proves_until:
            self._give_up(reason)
        self._stops = []
        self._marks.switch_off()

    def skips(self, loop: Loop, frame: FrameType) -> bool:
        if not self.skipping and self._stops and self.backwards >= DEPARTURE and self._is_alone:
            self._depart(loop, frame)
        if loop is not self.skipping:
            return False
        if loop.turn < self._next["turn"]:
            return True
        self._land(loop, self._next, frame)
        return False

    def _depart(self, loop: Loop, frame: FrameType) -> None:
        running = {(each.name, each.began): each for each in self._marks.running(loop, frame)}
        for stop in reversed(self._stops):
            owner = running.get((stop["loop"], stop["began"]))
            if owner and owner.turn < stop["turn"] + (owner is loop):
                if not self._would_miss(stop):
                    self.skipping, self._next, self._has_left = owner, stop, True
                    self._report(doubt="the run did not come to the snapshot")
                    if owner is not loop:
                        raise Skip(owner.name)
                return

    def _would_miss(self, stop: dict[str, Any]) -> bool:
        plan = self._recorder.plan
        return any(Clock.now <= tick < stop["clock"] for tick in plan.taps) or any(
            self.backwards <= index < stop["backwards"] for index in plan.snapshots
        )

    def _land(self, loop: Loop, stop: dict[str, Any], frame: FrameType) -> None:
        self._skipped += stop["updates"] - self._updates.total
        try:
            self._load(frame, os.path.join(self._folder, str(stop["backwards"])))
        except Exception as error:
            self._give_up(str(error) or repr(error))
        self.skipping, loop.seen = None, self.backwards
        self._stops = [later for later in self._stops if later["backwards"] > self.backwards]
        if not self._stops:
            self._report(skipped=self._skipped)

    def _report(self, **fields: Any) -> None:
        with io.FileIO(os.path.join(self._folder, "outcome.json"), "w") as file:
            file.write(json.dumps(fields).encode())

    def _give_up(self, reason: str) -> NoReturn:
        self._report(doubt=reason)
        self._recorder.facts.stop_run()
