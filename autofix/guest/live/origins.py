"""Where and when each node was made, for a fraction of the tracer's cost.

The node hook costs some microseconds a node. Where a job cannot afford that, the hook sees only the first node of a
module's call, and is off until the call returns. Autograd numbers its nodes, so those numbers place the others.
"""

from __future__ import annotations

import functools
import os
import sys
import time
import weakref
from collections import deque
from types import FrameType
from typing import Any, Callable

import torch
import torch.fx.traceback

from ..tracer.graph import Graph
from ..tracer.nodes import NOWHERE, Clock, Origin, note_node, origin_of
from ..tracer.patching import is_compiling
from ..tracer.sites import Site, is_users, site_at, user_frames
from .guard import Guard, absorbs, guarded

_SECONDS_A_NODE = 15e-6
"""With its share of walking the graph."""
_SHARE = 0.01
"""Of the job's time, what the hook may take."""
_FEWEST_NODES = 48
"""That it may see between two ticks, however fast the job."""
_OPENING_TICKS, _OPENING_NODES = 128, 100_000
_TICKS_A_STRETCH, _CHORES_EVERY = 16, 64
_NEW_FOR_TICKS = 8
"""So long, a call of a module from a new place is followed node by node."""
_MOST_MARKS = 8192
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_FUNCTIONAL = vars(torch.nn.functional)
_set_anomaly, _format_stack = torch.set_anomaly_enabled, torch.fx.traceback.format_stack
HAS_NUMBERS = hasattr(torch.autograd, "_get_sequence_nr")
next_number = getattr(torch.autograd, "_get_sequence_nr", lambda: Clock.serial)


class _Spent:
    def __call__(self, *_: Any) -> None:
        """A debugger that starts later calls whatever a frame has as its trace function."""


class _Return(_Spent):
    """Sits in a frame's unused `f_trace`, and so dies when that frame returns.

    Its finaliser is no Python code, in which the exception of a Ctrl-C would be lost.
    """

    __del__ = staticmethod(functools.partial(_set_anomaly, True, False))


class Origins:
    def __init__(self, before_flagged: Callable[[FrameType], None], chores: Callable[[], None]) -> None:
        """`before_flagged` is told when a function with an `inplace` argument is about to compute its result."""
        self.is_close = True
        """Every node is seen."""
        self._wish = torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled()
        """The job's own anomaly mode."""
        self._marks: deque[tuple[int, int, Site]] = deque(maxlen=_MOST_MARKS)
        """From this number on, unseen nodes were made at this time and place."""
        self._calls: dict[Site, int] = {}
        """The places that call a module from outside any, and when each was first seen."""
        self._outer: dict[Site, Site] = {}
        """For a node's site, that of its outermost module's call."""
        self._sites: set[Site] = set()
        self._outside: set[Site] = set()
        """Those at which the user's own code makes a node, in no module's call."""
        self._before_flagged, self._chores = before_flagged, chores
        self._return: weakref.ref[_Return] | None = None
        self._is_skipping = False
        self._is_on, self._has_stopped = True, False
        self._left = self._allowance = _OPENING_NODES
        self._last_tick = time.perf_counter(), time.process_time(), next_number()
        self._rates: deque[tuple[float, int]] = deque(maxlen=8)
        torch.fx.traceback.format_stack = self._format_stack
        torch.set_anomaly_enabled = self._set_wish
        torch.is_anomaly_enabled = lambda: self._wish[0]
        torch.is_anomaly_check_nan_enabled = lambda: self._wish[1]
        Guard.undo.append(self.stop)
        self.switch(True)

    @property
    def has_worked(self) -> bool:
        return bool(self._sites)

    def stop(self) -> None:
        """For good."""
        self._has_stopped = True
        self.switch(False)

    def _set_wish(self, enabled: bool, check_nan: bool = True) -> None:
        self._wish = enabled, check_nan
        self.switch(self._is_on)

    def switch(self, on: bool) -> None:
        self._is_on = on = on and not self._has_stopped
        if self._return:
            pending, self._return = self._return(), None
            if pending:  # the call has not returned, or something holds its frame: the place is not known after all
                pending.__class__ = _Spent  # type: ignore[assignment]
                self._marks[-1] = (*self._marks[-1][:2], NOWHERE)
        _set_anomaly(*((True, False) if on and not self._wish[0] else self._wish))

    def _format_stack(self) -> list[str]:
        """The hook. Each call that it makes shows in a fast job, so the usual case has no guard around it."""
        if not (Guard.may_compile or Guard.is_off or self._wish[0] or is_compiling()):
            try:
                return self._note_node(sys._getframe(1))
            except Exception as error:
                if not absorbs(error):
                    raise
                return []
        origin = None if is_compiling() else self._note_guarded(sys._getframe(1))
        stack = [] if origin is None else origin
        if self._wish[0]:
            stack.extend(line for line in _format_stack() if os.path.dirname(__file__) not in line)
        return stack

    def _note_node(self, frame: FrameType) -> Origin:
        origin = note_node()
        site = origin.site
        self._sites.add(site)
        if frame.f_globals is _FUNCTIONAL and "inplace" in frame.f_code.co_varnames:
            self._before_flagged(frame)
        if self._is_skipping:
            self.mark(NOWHERE)
        self._left -= 1
        if HAS_NUMBERS and not self._wish[0]:
            if self._left < 0:
                self.switch(False)
            elif not (self.is_close or site in self._outside):
                self._skip_module(frame, site)
        return origin

    _note_guarded = guarded(_note_node)

    def _skip_module(self, frame: Any, site: Site) -> None:
        call, is_direct = None, is_users[frame.f_code.co_filename]
        while frame is not None:
            if frame.f_code is _MODULE_CALL:
                call = frame
            frame = frame.f_back
        if call is None and is_direct:
            self._outside.add(site)
        if call is None or call.f_trace is not None:
            return
        outer = self._outer.get(site) or self._outer.setdefault(site, site_at(site.frames[: len(user_frames(call))]))
        if self._calls.setdefault(outer, Clock.now) < Clock.now - _NEW_FOR_TICKS:
            call.f_trace = _Return()
            self._return = weakref.ref(call.f_trace)
            outer.last_node = Clock.now
            self.mark(outer)
            _set_anomaly(False, False)

    def mark(self, site: Site) -> int:
        """Returns the next node's number."""
        number = next_number()
        self._marks.append((number, Clock.now, site))
        self._is_skipping = site is not NOWHERE
        return number

    def tick(self) -> None:
        """After every backward call and step."""
        self.switch(True)
        Clock.tick()
        self.mark(NOWHERE)
        if self.is_close or not Clock.now % _TICKS_A_STRETCH:  # even reading the clocks shows in a fast job
            self._pace()
        else:
            self._left = self._allowance
        if Clock.now <= _CHORES_EVERY or not Clock.now % _CHORES_EVERY:
            self._chores()

    def _pace(self) -> None:
        """The last few stretches say how closely the next can be followed."""
        then, now = self._last_tick, (time.perf_counter(), time.process_time(), next_number())
        self._last_tick = now
        # Waiting for a busy processor buys nothing, and neither does working on several.
        self._rates.append((min(now[0] - then[0], now[1] - then[1]), now[2] - then[2]))
        if Clock.now > _OPENING_TICKS or self._left < 0:
            seconds, nodes = map(sum, zip(*self._rates))
            affordable = int(_SHARE * seconds / _SECONDS_A_NODE)
            self.is_close = nodes <= affordable or not HAS_NUMBERS
            share = affordable if self.is_close else affordable // _TICKS_A_STRETCH
            self._left = self._allowance = max(share, _FEWEST_NODES)

    def place(self, graph: Graph) -> None:
        """Give the nodes that the hook has not seen a time, and the place of their module's call."""
        unseen = [node for node, origin in graph.origins.items() if not origin.serial]
        if not (unseen and HAS_NUMBERS):
            return
        marks = reversed(self._marks)
        first, tick, site = next(marks, (0, 0, NOWHERE))
        for node in sorted(unseen, key=number_of, reverse=True):
            while number_of(node) < first:
                first, tick, site = next(marks, (-1, max(tick - 1, 0), NOWHERE))
            origin = graph.origins[node]
            origin.site, origin.time, origin.serial = site, tick, -1

    def is_vague(self, node: Any) -> bool:
        """Whether its site is only a call, somewhere inside which the user's own code has made it."""
        origin = origin_of(node)
        outer = origin.site.frames
        inner = (site.frames for site in self._sites if site is not origin.site)
        return origin.serial < 0 and any(frames[: len(outer)] == outer for frames in inner)


def number_of(node: Any) -> int:
    return int(node._sequence_nr()) if HAS_NUMBERS else origin_of(node).serial
