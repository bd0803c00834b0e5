"""Takes snapshots of the first run at the heads of its training loops, within a share of its time."""

from __future__ import annotations

import inspect
import io
import json
import math
import os
import shutil
import time
import uuid
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..nodes import Clock
from ..patching import wrap
from ..sites import is_users
from .heap import NO_ROOM, Unsaveable
from .marks import FOLDER, REACHED, Loop, Marks
from .state import DEPARTURE, LOSS, LOSSES, PRINTED, TooDear, Training, loss_of

if TYPE_CHECKING:
    from ..recorder import Recorder

_SHARE_OF_DISK = 4
_LEAST_GAP = 16
"""Backward calls. A run resumes further than this from the fault in any case."""
_LEAST_KEPT = 2
"""The latest is often too close to the fault."""


class Saver(Training):
    def __init__(self, recorder: Recorder, marks: Marks, facts: str) -> None:
        super().__init__(recorder, marks, facts)
        self._skimmer = recorder.skimmer
        self._reached = os.path.join(facts, FOLDER, REACHED)
        self._folder = os.path.join(facts, FOLDER, uuid.uuid4().hex[:8])
        self._after, self._share, self._spacing = map(recorder.plan.saving.__getitem__, ("after", "share", "spacing"))
        self._losses: io.FileIO | None = None
        self._began = self._spent = self._cost = 0.0
        self._tried_at: dict[int, tuple[float, int]] = {}
        """By the depth of the loop: the seconds and the backward calls."""
        self._kept: list[dict[str, Any]] = []
        self._room, self._claimed = int(recorder.plan.saving["room"]), 0
        wrap(inspect, "getsourcelines", self._source_read)

    def _source_read(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        """TorchScript and Triton run a function from its text, which has no marks."""
        lines = real(*args, **kwargs)
        file = inspect.getfile(inspect.unwrap(*args, *kwargs.values()))
        if is_users[file]:
            self._marks.cannot_see(file)
        return lines

    def reaches(self) -> None:
        if self._skimmer:
            self._skimmer.wake()

    def _before_backward(self, roots: Any) -> None:
        if not self._marks.is_on:
            if self._skimmer:
                self._skimmer.quit()
            return
        try:
            if self._losses is None:
                os.mkdir(self._folder)
                self._losses, self._began = io.FileIO(os.path.join(self._folder, LOSSES), "w"), time.monotonic()
                self._streams.begin(os.path.join(self._folder, PRINTED))
            loss = loss_of(roots)
            self._losses.seek(self.backwards * LOSS.size)
            if loss is None or self._losses.write(loss) != LOSS.size:
                self._drop_all("a loss could not be noted")
            elif self._skimmer and not math.isfinite(*LOSS.unpack(loss)):
                self._skimmer.wake()
        except OSError as error:
            self._drop_all(str(error))

    def _drop_all(self, obstacle: str) -> None:
        self._marks.switch_off()
        self._kept = []
        self._write_index(obstacle)

    def skips(self, loop: Loop, frame: FrameType) -> bool:
        loop.depth = loop.depth or len(self._marks.running(loop, frame))
        if self.backwards > DEPARTURE and self._is_due(loop.depth) and self._is_alone:
            self._try(loop, frame)
        return False

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def _credit(self) -> float:
        return self._share * self._elapsed - self._spent

    def _is_due(self, depth: int) -> bool:
        """An inner loop's snapshot is reached by way of an outer one's, so the outer loop comes first."""
        elapsed = self._elapsed
        if elapsed < self._after or self._credit < depth * self._cost or self._recorder.has_seen_fault:
            return False
        latest, calls = max((at for level, at in self._tried_at.items() if level <= depth), default=(0.0, 0))
        return self.backwards - calls >= _LEAST_GAP and elapsed - latest > math.sqrt(
            self._spacing * depth * elapsed * self._cost
        )

    def _try(self, loop: Loop, frame: FrameType) -> None:
        began, folder, obstacle = time.monotonic(), os.path.join(self._folder, str(self.backwards)), ""
        if self._kept and self._kept[-1]["backwards"] == self.backwards:
            return
        self._tried_at[loop.depth] = self._elapsed, self.backwards
        try:
            self._save(frame, folder, self._credit, self._room // _LEAST_KEPT, self._claim)
            self._kept.append(self._entry(loop, self._marks.running(loop, frame)))
            self._thin_out()
            self._cost = time.monotonic() - began
            if self._skimmer:
                self._skimmer.allow()
        except TooDear as dear:
            self._cost, obstacle = dear.seconds, "a snapshot would take too long"
        except Exception as error:  # nothing that goes wrong here may reach the script
            self._cost, obstacle = 2 * max(self._cost, time.monotonic() - began), str(error)
            shutil.rmtree(folder, ignore_errors=True)
        self._write_index(obstacle)
        self._spent += time.monotonic() - began

    def _claim(self, size: int) -> None:
        """The oldest make room. The latest stays until the new one is whole."""
        while size + sum(entry["size"] for entry in self._kept) > self._room:
            spare = next(filter(self._is_spare, self._kept[:-1]), None)
            if spare is None:
                raise Unsaveable(NO_ROOM)
            self._drop(spare)
        if _SHARE_OF_DISK * size > shutil.disk_usage(self._folder).free:
            raise Unsaveable(NO_ROOM)
        self._claimed = size

    def _is_spare(self, entry: dict[str, Any]) -> bool:
        return not any(entry["backwards"] in other["needs"] for other in self._kept)

    def _drop(self, entry: dict[str, Any]) -> None:
        self._kept.remove(entry)
        shutil.rmtree(os.path.join(self._folder, str(entry["backwards"])), ignore_errors=True)

    def _entry(self, loop: Loop, running: list[Loop]) -> dict[str, Any]:
        around = [(other.name, other.began) for other in running if other is not loop]
        latest = {(entry["loop"], entry["began"]): entry["backwards"] for entry in self._kept}
        return {
            "loop": loop.name,
            "began": loop.began,
            "turn": loop.turn,
            "backwards": self.backwards,
            "updates": self._updates.total,
            "clock": Clock.now,
            "seconds": self._elapsed,
            "reached": os.path.getsize(self._reached),
            "size": self._claimed,
            "needs": [latest[key] for key in around if key in latest],
        }

    def _thin_out(self) -> None:
        """The gaps double with age, so that a few snapshots reach back to the start."""
        kept, now = self._kept, self.backwards
        for place in reversed(range(len(kept) - 2)):
            earlier, later = kept[place - 1]["backwards"] if place else 0, kept[place + 1]["backwards"]
            if later - earlier <= now - later and self._is_spare(kept[place]):
                self._drop(kept[place])

    def _write_index(self, obstacle: str) -> None:
        try:
            with io.FileIO(os.path.join(self._folder, "index.json"), "w") as file:
                file.write(json.dumps({"snapshots": self._kept, "obstacle": obstacle}).encode())
        except OSError:
            self._marks.switch_off()
