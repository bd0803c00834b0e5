"""What the calls in instrumented code do. They return their value as it is, and hold no tensor alive."""

from __future__ import annotations

import builtins
import itertools
import os
import sys
import threading
import weakref
from collections import Counter, deque
from types import FrameType
from typing import TYPE_CHECKING, Any

import torch

from .. import variables
from ..nodes import Clock
from ..patching import is_compiling
from ..sites import Site, callers, is_users, site_of, user_frames
from .effects import Effects
from .events import KEPT, Call, Event, Log
from .instrument import AT, LEAVE, TAP, expressions, owners, statements
from .values import MUTABLE, Values, is_unshared

if TYPE_CHECKING:
    from ..recorder import Recorder

_MEASURED = 6
"""Effects are measured for this many executions of a statement between two ticks."""
_getframe = sys._getframe
_sites: dict[Any, tuple[Site, Any]] = {}
"""Each with its code objects, so that the ids in its key stay theirs."""


class Taps:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._ticks = recorder, recorder.plan.taps
        self._values, self._effects, self._log = Values(recorder), Effects(recorder), Log(recorder.facts)
        self._order = itertools.count()
        self._calls: dict[int, Call] = {}
        self._bound: dict[tuple[Any, str], int] = {}
        """The event that last set each global, each variable of a closure and each attribute."""
        self._counts: Counter[int] = Counter()
        self._with_gradients: set[int] = set()
        self._running: Event | None = None
        self._tick, self._optimizers, self._serial = -1, 0, 0
        self._on = False
        self._lock, self._busy = threading.RLock(), False
        self._references = 0
        self._references = self.tap(-1, [])
        vars(builtins).update({AT: self.at, TAP: self.tap, LEAVE: self.leave})
        torch.nn.modules.module.register_module_forward_pre_hook(self._module_called)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)

    def _forked(self) -> None:
        self._lock, self._log = threading.RLock(), Log(self._recorder.facts)
        if self._recorder.updates.made or torch.utils.data.get_worker_info():
            self._ticks, self._on = frozenset(), False

    def at(self, statement: int, is_turn: bool) -> None:
        if is_compiling():
            return
        if self._on or self._tick != Clock.now:
            self._guarded(self._begin, _getframe(1), statement, is_turn)
        else:
            self._call_of(_getframe(1)).statement = statement

    def tap(self, expression: int, value: Any) -> Any:
        if is_compiling() or not (self._on or expression < 0):
            return value
        if expression < 0:  # how many references a value has here that nothing else holds
            return next(count for count in itertools.count() if is_unshared(value, count))
        is_new = is_unshared(value, self._references)
        self._guarded(self._use, _getframe(1), expression, value, is_new)
        return value

    def leave(self) -> None:
        if not is_compiling():
            frame = _getframe(1)
            if self._on:
                self._guarded(self._return, frame)
            self._calls.pop(id(frame), None)

    def _guarded(self, record: Any, *args: Any) -> None:
        """Nothing that goes wrong here may reach the script. The host then does without the flow."""
        with self._lock:
            if self._busy:
                return
            self._busy = True
            try:
                record(*args)
            except Exception as error:
                self._ticks, self._on = frozenset(), False
                self._recorder.facts.write("taps-failed", {"error": repr(error)})
            finally:
                self._busy = False

    def _call_of(self, frame: FrameType) -> Call:
        call = self._calls.get(id(frame))
        if call is None or call.code is not frame.f_code:
            caller = self._event_in(frame.f_back) if self._on else None
            call = self._calls[id(frame)] = Call(next(self._order), frame.f_code, caller.number if caller else None)
            for name in frame.f_code.co_cellvars if caller else ():
                self._bound[frame.f_code.co_filename, name] = caller.number  # type: ignore[union-attr]
        return call

    def _event_in(self, frame: FrameType | None) -> Event | None:
        """The statement that is running there. A comprehension's frame belongs to the statement around it."""
        while frame is not None:
            call = self._calls.get(id(frame))
            if call is not None and call.code is frame.f_code:
                if call.event is None and call.statement >= 0:  # it began while the taps were off
                    self._open(call, frame)
                return call.event
            frame = frame.f_back
        return None

    def _begin(self, frame: FrameType, statement: int, is_turn: bool) -> None:
        call = self._call_of(frame)
        self._close(call)
        if self._tick != Clock.now or self._optimizers != self._recorder.updates.made:
            self._turn()
        self._counts[statement] += 1
        is_idle = self._counts[statement] > 2 * KEPT and statement not in self._with_gradients
        call.statement = -1 if is_idle and self._on else statement
        if self._on and not is_idle:
            event = self._open(call, frame)
            event.loop = call.loops.get(statement) if is_turn else None
            if not is_turn:
                call.loops[statement] = event.number
        self._switch(call.event)

    def _turn(self) -> None:
        self._switch(None)
        if self._tick != Clock.now:
            self._tick, self._on = Clock.now, Clock.now in self._ticks
            for call in list(self._calls.values()) if not self._on else ():
                self._close(call)
            self._log.flush()
            self._counts.clear()
        self._optimizers = self._recorder.updates.made
        if self._on:
            self._values.refresh()
            self._effects.refresh()

    def _open(self, call: Call, frame: FrameType) -> Event:
        parent = self._event_in(frame.f_back)
        call.event = Event(next(self._order), call.statement, call, parent, _site_of(frame), Clock.now)
        call.event.is_measured = self._counts[call.statement] <= _MEASURED
        return call.event

    def _switch(self, event: Event | None) -> None:
        """What has happened since the last switch is the work of the statement that was running."""
        running, self._running = self._running, event
        if running is event:
            return
        if running and Clock.serial != self._serial:
            running.made.append((self._serial, Clock.serial))
        self._serial = Clock.serial
        is_measured = running is not None and (running.is_measured or self._tick != Clock.now)
        if is_measured or (event and event.is_measured):
            effects = self._effects.since_last_look()
            if running and is_measured:
                running.effects.update(effects)

    def _return(self, frame: FrameType) -> None:
        self._switch(self._event_in(frame.f_back))
        if id(frame) in self._calls:
            self._close(self._calls[id(frame)])

    def _close(self, call: Call) -> None:
        event, call.event = call.event, None
        if event is None:
            return
        statement, code = statements[event.statement], call.code
        for name in statement.binds:
            if name in code.co_varnames and name not in code.co_cellvars:
                call.bound[name] = event.number
            else:
                self._bound[code.co_filename, name] = event.number
        event.stores = [(event.objects.get(owner, 0), attribute) for owner, attribute in statement.stores]
        self._bound.update({store: event.number for store in event.stores if store[1]})
        event.changes = [identity for identity, attribute in event.stores if not attribute]
        for identity, (held, before, storage) in event.watched.items():
            value = held() if isinstance(held, weakref.ref) else held
            if value is not None and _state(value) != before:
                event.changes.append(identity)
                event.writes += [storage] if storage else []
        event.watched = {}
        self._log.keep(event)

    def _use(self, frame: FrameType, number: int, value: Any, is_new: bool) -> None:
        event = self._event_in(frame)
        if event is None:
            return
        self._switch(event)
        expression, use = expressions[number], self._values.describe(value, is_new)
        identity = event.objects[number] = use.get("identity", 0)
        if use.get("is_live"):
            self._with_gradients.add(event.statement)
        if identity not in event.watched and not is_new:
            if use["kind"] == "tensor" and not value.is_inference():
                event.watched[identity] = weakref.ref(value), _state(value), use["storage"]
            elif issubclass(type(value), MUTABLE):
                event.watched[identity] = value, _state(value), 0
        if event.is_measured and use["kind"] == "other":
            self._effects.notice(value)
        if event.is_measured and expression.form == "call" and self._effects.has_drawn():
            use["draws"] = True
            event.effects.add(("random", 0))
        source = self._source(event, number)
        event.add({**use, "expression": number, "order": next(self._order), "serial": Clock.serial, "source": source})

    def _source(self, event: Event, number: int) -> int | None:
        """The event that gave a variable or an attribute the value that is read."""
        expression, call = expressions[number], event.call
        if number in owners:
            return self._bound.get((event.objects.get(owners[number]), expression.name))
        if expression.form not in ("name", "target"):
            return None
        if expression.name in call.code.co_varnames and expression.name not in call.code.co_cellvars:
            return call.bound.get(expression.name, call.caller)
        return self._bound.get((call.code.co_filename, expression.name))

    def _module_called(self, module: Any, _: Any) -> None:
        if not is_compiling() and self._running:
            numbers = self._values.optimizers_of(module._parameters.values())
            self._running.effects.update(("runs", number) for number in numbers)

    def write_names(self) -> None:
        """How each running function can name the objects that the taps have seen."""
        names = [
            [depth, path, identity]
            for depth, frame in enumerate(user_frames(_getframe()))
            for path, value in variables.walk(frame)
            if (identity := self._values.known(value))
        ]
        self._recorder.facts.write("names", {"names": names})

    def finish(self) -> None:
        def close_all() -> None:
            self._switch(None)
            for call in list(self._calls.values()):
                self._close(call)
            self._log.flush()

        self._guarded(close_all)
        self._ticks, self._on = frozenset(), False


def _site_of(frame: FrameType) -> Site:
    steps = tuple((caller.f_code, caller.f_lasti) for caller in callers(frame) if is_users[caller.f_code.co_filename])
    key = tuple((id(code), offset) for code, offset in steps)
    if key not in _sites:
        _sites[key] = site_of(reversed(steps)), steps
    return _sites[key][0]


def _state(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value._version
    return len(value), id(value[-1]) if issubclass(type(value), (list, deque)) and value else 0
