"""Puts the tracer's pieces together, and decides when a run has gone far enough."""

from __future__ import annotations

import atexit
import os
import sys
import time
from typing import Any, NoReturn

import torch
import torch.utils.checkpoint

from . import compiled, devices, escapes, nodes, scopes, seeds, still
from .audit import functions, hiding
from .audit.tally import Audit
from .births import Births
from .boundary import Boundary, Call
from .facts import Facts
from .faults import Faults
from .graph import Graph
from .learned import Learned
from .leaves import Leaves, Trainer
from .modules import Modules
from .nodes import Clock
from .outputs import Outputs
from .patching import wrap
from .plan import Plan
from .reference import Reference
from .resuming import marks
from .resuming.jumper import Jumper
from .resuming.saver import Saver
from .silent import Silent
from .sites import Site, here
from .skimming import Skimmer
from .taps.recording import Taps
from .updates import Updates

_UPDATES_PAST_FAULT = 3
_CALLS_WITHOUT_UPDATES = 1000
_SECONDS_FOR_THREADS = 0.25
_GROWTH_LIMIT = 8
"""A graph that has grown to this many times its size near the fault only makes the run slow."""
_SMALL_GRAPH = 2000


class Recorder:
    def __init__(self, plan: dict[str, Any], folder: str) -> None:
        self.plan = Plan(plan)
        self.facts = Facts(folder)
        devices.install()
        self._hooked = nodes.install()
        seeds.install(self.plan.seeds, self.facts)
        self.leaves = Leaves()
        self.modules = Modules()
        self.updates = Updates(self)
        self.boundary = Boundary(self)
        self.faults = Faults(self)
        self.reference = Reference(self) if self.plan.lenient else None
        self.silent = None if self.plan.lenient else Silent(self)
        self.audit = None if self.plan.lenient else Audit(self)
        least_gain = self.plan.saving.get("least_gain")
        self.skimmer = None if least_gain is None or self.plan.sizes else Skimmer(self, least_gain)
        self._births = None if self.plan.births is None else Births(self, self.plan.births)
        self._introduced_in = 0
        self._at_fault: tuple[float, dict[int, int]] | None = None
        self._usual_size = _SMALL_GRAPH
        self._measured_at = 0
        self._ended = False
        self._started = time.monotonic(), _processor_seconds()
        compiled.install(self.plan.eager)
        if self.plan.still:
            still.switch_dropout_off()
        self._outputs = Outputs() if self.plan.outputs and self.plan.measure else None
        self._learned = Learned(self) if self.plan.whole else None
        self.hook_sites: set[Site] = set()
        wrap(torch.autograd.graph.saved_tensors_hooks, "__init__", self._hooks_made)
        wrap(torch.utils.checkpoint.CheckpointFunction, "apply", self._checkpointed)
        if self.plan.exposed:
            hiding.expose()
        if self.plan.slopes:
            functions.probe(self.facts)
        if self.plan.escapes:
            escapes.install(self.facts)
        self._taps = Taps(self) if self.plan.taps else None
        if marks.current:
            (Saver if self.plan.saving else Jumper)(self, marks.current, folder)
        atexit.register(self.finish, None)

    @property
    def has_seen_fault(self) -> bool:
        return bool(self.silent and self.silent.first_seen)

    def _hooks_made(self, init: Any, hooks: Any, *args: Any, **kwargs: Any) -> None:
        """Saved-tensor hooks switch autograd's check of versions off."""
        init(hooks, *args, **kwargs)
        if not isinstance(getattr(hooks.pack_hook, "__self__", None), Reference):
            self._note_hooks()
            if self.audit:
                self.audit.hiding.hooks_made()

    def _checkpointed(self, apply: Any, *args: Any) -> Any:
        """Counted with the hooks, so that an edit may turn one sort of checkpoint into the other."""
        self._note_hooks()
        return apply(*args)

    def _note_hooks(self) -> None:
        # A checkpoint sets them again when it recomputes.
        if self.boundary.current is None and here() not in self.hook_sites:
            self.hook_sites.add(here())
            self.facts.write("saved-hooks", {"site": here()})

    def after_construction(self, trainer: Trainer) -> None:
        if self.skimmer:
            self.skimmer.wake()
        if self.plan.scopes:
            scopes.write(self, trainer)

    def before_backward(self) -> None:
        self._introduce()
        updates = self.updates
        if self._taps and Clock.now in self.plan.taps:
            self.plan.snapshots.add(updates.backwards)
            if updates.backwards == self.plan.fault:
                self._taps.write_names()
        if self.plan.measure and updates.total > self._measured_at and self.plan.follows(updates.backwards):
            self._measured_at = updates.total
            if self.plan.is_close_to_fault(updates.backwards):
                self.facts.write("state", {"counts": list(updates.counts.items()), **self.modules.state()})

    def through(self, call: Call, graph: Graph, roots: Any) -> None:
        if self.audit:
            self.audit.through(call, graph)
        if self._births:
            self._births.through(call, graph, roots)

    def after_backward(self, call: Call, graph: Graph, loss: Any) -> None:
        if self.audit:
            self.audit.after_backward(call, loss)
        if self._births:
            self._births.after_backward(call, graph)
        if self._learned:
            self._learned.after_backward(call.loose)
        self.set_pace()
        if self.updates.strictly_still:
            self.updates.strictly_still.after_backward()
        if self.silent:
            self.silent.after_backward(call, graph)
        if self.plan.measure and not self.plan.whole and self._at_fault is None and call.index >= self.plan.fault:
            self._at_fault = time.monotonic(), dict(self.updates.counts)
        is_stalled = self.plan.steps and self.audit and self.audit.ledger.is_stalled()
        if is_stalled or self._has_gone_far_enough(call):
            self.stop("budget")

    def set_pace(self) -> None:
        """Run at full speed through the stretch that has no part in the fault."""
        is_skimming = self.skimmer and self.skimmer.is_skimming
        hooked = not (is_skimming or self.plan.coasts(self.updates.backwards, self.updates.total))
        if hooked != Clock.hooked:
            nodes.switch(hooked)
            for trainer in self.updates.trainers():
                trainer.deliveries = []
            if self.reference:
                self.reference.follow_pace()
            if self.audit and hooked:
                self.audit.ledger.after_coasting()

    def _has_gone_far_enough(self, call: Call) -> bool:
        plan, signalled = self.plan, self.silent and self.silent.first_seen
        if plan.taps and plan.reach is not None:
            return call.index >= plan.fault + plan.reach and Clock.now > max(plan.taps)
        if plan.slopes or plan.births is not None:
            return call.index >= plan.fault
        if self._at_fault is None or not self._is_past_fault(call):
            self._usual_size = max(self._usual_size, 0 if signalled else call.size)
            if plan.measure and not (plan.whole and signalled):
                return False
        if (signalled or plan.lenient) and call.size > _GROWTH_LIMIT * self._usual_size:
            return True
        if self._at_fault is None:
            # A crash that comes soon after a silent fault is the one that the user came for.
            return bool(signalled and not plan.whole and time.monotonic() - signalled > plan.budget)
        out_of_reach = plan.reach is not None and call.index - plan.fault >= plan.reach
        return out_of_reach or time.monotonic() - self._at_fault[0] > plan.budget

    def _is_past_fault(self, call: Call) -> bool:
        before = self._at_fault[1] if self._at_fault else {}
        most = max((count - before.get(number, 0) for number, count in self.updates.counts.items()), default=0)
        return most > _UPDATES_PAST_FAULT or call.index - self.plan.fault > _CALLS_WITHOUT_UPDATES

    def before_step(self, trainer: Trainer, site: Site) -> None:
        if self.audit and Clock.hooked:
            self.audit.before_step(trainer, site)

    def after_update(self, trainer: Trainer, site: Site) -> None:
        self.facts.beat(self.updates.total, is_hurried=not Clock.hooked)
        if self.silent and Clock.hooked:
            self.silent.after_update(trainer, site)
        if self.audit and Clock.hooked and trainer is not self.updates.manual:
            self.audit.after_step(trainer, site)
        if self.plan.steps is not None and trainer.steps >= self.plan.steps:
            self.stop("steps")
        if self.skimmer:
            self.skimmer.after_update()

    def _introduce(self) -> None:
        if self._introduced_in != os.getpid():
            self._introduced_in = os.getpid()
            distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
            rank = torch.distributed.get_rank() if distributed else 0
            if distributed:
                # A thread of gloo's that frees a tensor while Python shuts down aborts the process.
                atexit.register(time.sleep, _SECONDS_FOR_THREADS)
            fields = {"hooked": self._hooked, "exposed": self.plan.exposed, "since": time.time()}
            self.facts.write("process", {"rank": rank, "whole": self.plan.whole, **fields})

    def _write_end(self, reason: str) -> None:
        self._ended = True
        self._introduce()
        if self._taps:
            self._taps.finish()
        self.facts.release()
        if self._learned:
            self._learned.write()
        if self.audit:
            self.audit.finish(is_cut_short=reason == "fault")
        seconds, processor = time.monotonic() - self._started[0], _processor_seconds() - self._started[1]
        fields = {
            "reason": reason,
            "counts": list(self.updates.counts.items()),
            "backwards": self.updates.backwards,
            "never_stepped": self.updates.never_stepped(),
            "seconds": seconds,
            "cores": processor / max(seconds, 1e-3),
            "memory": _peak_memory(),
            "accelerated": bool(devices.in_use()),
        }
        self.facts.write("end", fields)

    def stop(self, reason: str) -> NoReturn:
        self._write_end(reason)
        self.facts.stop_run()

    def finish(self, error: BaseException | None) -> None:
        if self._ended:
            return
        if self.skimmer:
            self.skimmer.read_weights()
        if not (isinstance(error, SystemExit) and not error.code):
            self.faults.surfaced(error)
            # Test runners leave a failed test's error here.
            self.faults.surfaced(getattr(sys, "last_value", None))
            if error is not None:
                self.faults.crashed(error)
                if self._births:
                    self._births.crashed(error)
        if self._outputs:
            self.facts.write("outputs", {"files": self._outputs.describe()})
        self._write_end("finished")


def _processor_seconds() -> float:
    return sum(os.times()[:4], 0.0)


def _peak_memory() -> int:
    """In bytes, on Linux; elsewhere runs never go side by side."""
    if sys.platform != "linux":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
