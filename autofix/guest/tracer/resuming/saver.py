"""Takes snapshots of the first run at the heads of its training loops, within a share of its time."""

from __future__ import annotations

import io
import json
import os
import shutil
import time
import uuid
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..nodes import Clock
from .marks import FOLDER, REACHED, Loop, Marks
from .state import DEPARTURE, LOSS, TooDear, Training

if TYPE_CHECKING:
    from ..recorder import Recorder

_MOST_IDLE_TURNS = 10_000
"""A loop that turns this often without a backward call is no training loop, and runs on at full speed."""
_SHARE_OF_DISK = 4


class Saver(Training):
    def __init__(self, recorder: Recorder, marks: Marks, facts: str) -> None:
        super().__init__(recorder, marks, facts)
        self._reached = os.path.join(facts, FOLDER, REACHED)
        self._folder = os.path.join(facts, FOLDER, uuid.uuid4().hex[:8])
        self._after, self._share = recorder.plan.saving["after"], recorder.plan.saving["share"]
        self._losses: io.FileIO | None = None
        self._began = self._spent = self._cost = 0.0
        self._kept: list[dict[str, Any]] = []

    def _saw_loss(self, loss: bytes) -> None:
        try:
            if self._losses is None:
                os.mkdir(self._folder)
                self._losses, self._began = io.FileIO(os.path.join(self._folder, "losses"), "w"), time.monotonic()
            self._losses.seek(self.backwards * LOSS.size)
            self._losses.write(loss)
        except OSError:
            self._marks.switch_off()

    def skips(self, loop: Loop, frame: FrameType) -> bool:
        if loop.seen == self._updates.backwards:
            loop.idle_turns += 1
            if loop.idle_turns > _MOST_IDLE_TURNS:
                self._marks.ignore(loop)
            return False
        loop.seen, loop.idle_turns = self.backwards, 0
        elapsed = time.monotonic() - self._began
        credit = self._share * elapsed - self._spent
        is_due = self.backwards > DEPARTURE and elapsed > self._after and credit > self._cost
        if is_due and self._is_alone and not self._recorder.has_seen_fault:
            # An inner loop leaves enough for the next turn of each loop around it, without which it is out of reach.
            running = self._marks.running(frame)
            if credit > self._cost * len(running):
                self._try(loop, running, frame, credit)
        return False

    def _try(self, loop: Loop, running: list[Loop], frame: FrameType, credit: float) -> None:
        began, folder, obstacle = time.monotonic(), os.path.join(self._folder, str(self.backwards)), ""
        if self._kept and self._kept[-1]["backwards"] == self.backwards:
            return
        try:
            self._save(frame, folder, credit, self._room())
            self._kept.append(self._entry(loop, running))
            self._thin_out()
            self._cost = time.monotonic() - began
        except TooDear as dear:
            self._cost, obstacle = dear.seconds, "a snapshot would take too long"
        except Exception as error:  # nothing that goes wrong here may reach the script
            self._cost, obstacle = 2 * max(self._cost, time.monotonic() - began), str(error)
            shutil.rmtree(folder, ignore_errors=True)
        self._write_index(obstacle)
        self._spent += time.monotonic() - began

    def _room(self) -> int:
        free = shutil.disk_usage(self._folder).free
        return free // _SHARE_OF_DISK // (len(self._kept) + 1)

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
            "seconds": time.monotonic() - self._began,
            "reached": os.path.getsize(self._reached),
            "needs": [latest[key] for key in around if key in latest],
        }

    def _thin_out(self) -> None:
        """The gaps double with age, so that a few snapshots reach back to the start."""
        kept, now = self._kept, self.backwards
        for place in reversed(range(len(kept) - 2)):
            earlier, own, later = (kept[at]["backwards"] if at >= 0 else 0 for at in (place - 1, place, place + 1))
            if later - earlier <= 2 * (now - later) and not any(own in entry["needs"] for entry in kept):
                del kept[place]
                shutil.rmtree(os.path.join(self._folder, str(own)))

    def _write_index(self, obstacle: str) -> None:
        try:
            with io.FileIO(os.path.join(self._folder, "index.json"), "w") as file:
                file.write(json.dumps({"snapshots": self._kept, "obstacle": obstacle}).encode())
        except OSError:
            self._marks.switch_off()
