"""The watchpoint: finds the expression that overwrites a saved tensor, by polling its version between opcodes."""

from __future__ import annotations

import sys
from types import FrameType
from typing import TYPE_CHECKING, Any

from torch import nn

from .modules import made_at
from .nodes import Clock
from .plan import as_lines
from .saved import Saved, base_of
from .sites import Position, callers, here, is_third_party, is_tracers, is_users, position, site_of, user_frames

if TYPE_CHECKING:
    from .recorder import Recorder

_NEARBY_NODES = 12
_MOST_WATCHED = 256


class Watch:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        wanted: Any = recorder.plan.watch
        self._lines = as_lines(wanted["lines"])
        self._serial: int | None = wanted["serial"]
        self._watched: list[tuple[Saved, dict[str, Any]]] = []
        self._offsets: dict[int, int] = {}
        """By frame, the instruction that it began last. In an installed package, the first of a line."""
        self._done = False

    def consider(self, saved: Saved, tensor: Any) -> None:
        if self._done or (self._serial is not None and abs(Clock.serial - self._serial) > _NEARBY_NODES):
            return
        site = here()
        # A checkpoint saves its inputs further out than the node that asks for them.
        if site.lines() != self._lines[: len(site.frames) if self._serial is None else None]:
            return
        base = base_of(tensor)
        facts = {
            "saver": site,
            "lasting": self._recorder.modules.holds(base),
            "trainable": base.is_leaf and base.requires_grad,
            "saved_at": Clock.now,
        }
        self._watched = [*self._watched[1 - _MOST_WATCHED :], (saved, facts)]
        for frame in callers(sys._getframe()):
            self._attach(frame)
        sys.settrace(self._on_event)

    def needed(self, saved: Saved) -> None:
        """A backward call has asked for an overwritten tensor: only that write is the one to blame."""
        self._poll(sys._getframe(), "call")
        if saved.write is not None and not self._done:
            self._done = True
            self._watched = []
            sys.settrace(None)
            self._recorder.facts.write("write", saved.write)

    def _attach(self, frame: FrameType) -> Any:
        if is_tracers(frame.f_code.co_filename):
            return None
        frame.f_trace_opcodes = owned = is_users[frame.f_code.co_filename]
        frame.f_trace_lines = owned or is_third_party(frame.f_code.co_filename)
        frame.f_trace = self._on_event
        self._offsets[id(frame)] = frame.f_lasti
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, _: Any) -> Any:
        self._poll(frame, event)
        if event == "call":
            return self._attach(frame)
        self._offsets[id(frame)] = frame.f_lasti
        return self._on_event

    def _poll(self, frame: FrameType, event: str) -> None:
        for saved, facts in self._watched:
            if saved.write is None and saved.was_overwritten():
                saved.write = {**facts, **self._blame(frame, event)}

    def _blame(self, frame: FrameType, event: str) -> dict[str, Any]:
        running = frame.f_back if event == "call" else frame
        steps = [(frame.f_code, frame.f_lasti) for frame in user_frames(running)]
        is_between = event in ("line", "opcode")
        if is_between and is_users[frame.f_code.co_filename]:
            steps[-1] = (frame.f_code, self._offsets.get(id(frame), frame.f_lasti))
        moving = self._recorder.updates.moving
        facts = {"writer": site_of(steps), "time": Clock.now, "optimizer": moving.number if moving else None}
        for inner in callers(running):
            if is_users[inner.f_code.co_filename]:
                break
            module = inner.f_locals.get("self")
            if isinstance(module, nn.Module) and getattr(module, "inplace", False) is True:
                facts.setdefault("flagged", {"name": type(module).__name__, "frames": made_at(module)})
            if is_third_party(inner.f_code.co_filename):
                has_moved_on = is_between and inner is frame
                facts.setdefault(
                    "library", self._last_line(inner) if has_moved_on else position(inner.f_code, inner.f_lasti)
                )
        return facts

    def _last_line(self, frame: FrameType) -> Position:
        file, function, line, *_ = position(frame.f_code, self._offsets.get(id(frame), frame.f_lasti))
        return file, function, line, line, -1, -1
