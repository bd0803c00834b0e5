"""A proxy for the autograd engine: sees every backward call, and what it is about to go through."""

from __future__ import annotations

import contextlib
import re
import threading
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import Variable

from . import devices
from .graph import Graph, name_of
from .leaves import Delivery, Leaf, Trainer
from .nodes import Clock
from .sites import Site, here
from .sketch import sketch
from .skimming import Unfamiliar
from .terms import divisors, earlier_losses

if TYPE_CHECKING:
    from .recorder import Recorder

_MAY_READ_FROZEN_WEIGHTS = re.compile(r"(Addmm|Mm|Bmm|Linear|(Mps)?Convolution|\w+Rnn(Layer)?|LstmMps)Backward")
_graph_task = getattr(torch._C, "_current_graph_task_id", lambda: -1)
_is_wrapped = getattr(getattr(torch._C, "_functorch", None), "is_functorch_wrapped_tensor", lambda _: False)
_FAKES = ("FakeTensor", "FunctionalTensor")


class Call:
    """One backward call, with those nested in it."""

    def __init__(self, index: int, site: Site, accumulates: bool, retains: bool) -> None:
        self.index, self.site, self.accumulates, self.retains = index, site, accumulates, retains
        self.previous = site.last_backward
        """The clock when this same place last called backward."""
        self.fed: dict[Trainer, list[Leaf]] = {}
        self.loose: list[Leaf] = []
        self.stale: set[Trainer] = set()
        self.needs: set[int] = set()
        """Optimizers whose step changed a weight that this call needs as it was."""
        self.revisits: set[int] = set()
        """Earlier calls that went through some of the same nodes."""
        self.reads: set[tuple[int, int]] = set()
        self.operations: dict[int, set[str]] = {}
        self.size = 0
        self.repeats: set[int] = set()
        """Earlier calls whose loss is a term of this one."""
        self.is_scalar = True
        self.divisors: list[tuple[int, bool]] = []
        self.forwards = 0
        self.oldest = Clock.now
        self.spans_a_step = self.creates_graph = False
        self.is_blurred = False
        """Some of its nodes were made while the run skimmed."""
        self.misses_input = False
        """Through an old graph it reaches an input that another of the same shape has succeeded."""


class Boundary:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._engine = Variable._execution_engine
        self._thread = threading.local()
        self.current: Call | None = None
        self._structures: set[int] = set()
        Variable._execution_engine = self  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        given = by_name(args, kwargs)
        if not are_plain(given["tensors"]) or devices.is_capturing():
            return self._engine.run_backward(*args, **kwargs)
        if not Clock.hooked:
            try:
                return self._coast(given, args, kwargs)
            except Unfamiliar:
                assert self._recorder.skimmer
                self._recorder.skimmer.wake()
        # In an old torch, a nested call on an accelerator comes from one of the engine's own threads.
        outer = getattr(self._thread, "call", None) or (self.current if _graph_task() != -1 else None)
        call = outer or self._begin(given)
        graph = Graph(given["tensors"])
        executed = self._inspect(call, graph, given)
        if self._recorder.plan.lenient:
            creates_graph = given["create_graph"] or call.site.lines() in self._recorder.plan.differentiable
            args = (*args[:2], True, creates_graph, *args[4:])
        reference = self._recorder.reference
        if outer is None:
            self._recorder.through(call, graph, given["tensors"])
        Clock.failed = None
        self.current = self._thread.call = call
        try:
            with reference.applied(call, graph, given["create_graph"]) if reference else contextlib.nullcontext():
                result = self._run(given, args, kwargs, outer is not None)
        except RuntimeError as error:
            self._recorder.faults.in_backward(error, call, graph, given.get("inputs") or (), nested=outer is not None)
            raise
        finally:
            self.current = self._thread.call = outer
        for node in executed:
            graph.origins[node].visitor = call.index
        if outer is None:
            self._end(call, graph, given["tensors"])
        return result

    def _run(self, given: dict[str, Any], args: Any, kwargs: Any, is_nested: bool) -> Any:
        skimmer = self._recorder.skimmer
        if skimmer and skimmer.is_learning:
            return skimmer.run_backward(lambda: self._engine.run_backward(*args, **kwargs), given, is_nested)
        with devices.on_this_thread():
            return self._engine.run_backward(*args, **kwargs)

    def _coast(self, given: dict[str, Any], args: Any, kwargs: Any) -> Any:
        nested = getattr(self._thread, "coasting", False) or _graph_task() != -1
        self._thread.coasting = True
        try:
            result = self._run(given, args, kwargs, nested)
        except RuntimeError as error:
            if self._recorder.skimmer and not nested:  # the script may catch it
                self._recorder.skimmer.wake()
                call, graph = self._begin(given), Graph(given["tensors"])
                self._recorder.faults.in_backward(error, call, graph, given.get("inputs") or (), nested=False)
            raise
        finally:
            self._thread.coasting = nested
        if not nested:
            self._recorder.updates.backwards += 1
            Clock.tick()
            self._recorder.set_pace()
        return result

    def _begin(self, given: dict[str, Any]) -> Call:
        recorder = self._recorder
        recorder.before_backward()
        for trainer in recorder.updates.trainers():
            trainer.drop_managed()
            trainer.drop_cleared()
        call = Call(recorder.updates.backwards, here(), given.get("accumulate_grad", True), given["keep_graph"])
        call.creates_graph = given["create_graph"]
        if recorder.audit:
            recorder.audit.before_backward(call)
        return call

    def _inspect(self, call: Call, graph: Graph, given: dict[str, Any]) -> Any:
        """Note what the call will deliver, and return the nodes that it will run."""
        recorder, updates = self._recorder, self._recorder.updates
        targets, executed = graph.work_for(given.get("inputs"))
        leaves = {node: recorder.leaves.of(tensor) for node, tensor in targets.items()}
        loose = [leaf for leaf in leaves.values() if not leaf.trainers or updates.manual in leaf.trainers]
        if loose and not given["create_graph"]:
            updates.notice_manual(loose, call.site, call.accumulates)
            call.loose += loose
        for leaf in leaves.values():
            leaf.is_input |= not call.accumulates
            for trainer in leaf.trainers:
                call.fed.setdefault(trainer, []).append(leaf)
        call.size += len(graph.origins)
        call.is_blurred |= bool(Clock.place) and any(origin.serial < 0 for origin in graph.origins.values())
        call.revisits.update(graph.origins[node].visitor for node in executed)
        old = [node for node in executed if graph.origins[node].time <= updates.last_time]
        if old:
            call.stale.update(stale_trainers(graph, old, leaves))
            call.spans_a_step |= not all(map(graph.is_live_view, old))
        if isinstance(given["tensors"][0], torch.Tensor) and given["tensors"][0].numel() == 1:
            call.repeats |= earlier_losses(graph, call.index)
        elif self.current is None:
            call.is_scalar = False
        if call.revisits - {-1}:
            by_age = sorted(graph.origins.items(), key=lambda each: each[1].time)
            call.oldest = next((origin.time for node, origin in by_age if not graph.is_live_view(node)), call.oldest)
            call.misses_input |= bool(loose) and misses_input(graph, leaves)
        if recorder.plan.measure:
            self._note_structure(call, graph)
        if recorder.plan.is_close_to_fault(call.index):
            self._note_shape(call, graph, leaves, executed)
        recorder.faults.before_engine(call, graph)
        return executed

    def _note_structure(self, call: Call, graph: Graph) -> None:
        structure = hash((call.site, frozenset(origin.site for origin in graph.origins.values())))
        if structure not in self._structures:
            self._structures.add(structure)
            self._recorder.plan.changed_at = call.index

    def _note_shape(self, call: Call, graph: Graph, leaves: dict[Any, Leaf], executed: Any) -> None:
        call.divisors += divisors(graph)
        for trainer in call.fed:
            own = [node for node, leaf in leaves.items() if trainer in leaf.trainers]
            call.operations.setdefault(trainer.number, set()).update(map(name_of, graph.leading_to(own)))
        call.forwards += sum(
            graph.origins[node].visitor < 0 and not graph.leaves.keys().isdisjoint(graph.children(node))
            for node in executed
        )
        everyone = self._recorder.updates.trainers()
        for node in executed:
            children = [child for child, _ in node.next_functions]
            held = [self._recorder.leaves.of(graph.leaves[child]) for child in children if child in graph.leaves]
            readers = [trainer for leaf in held for trainer in leaf.trainers]
            if not held and None in children and _MAY_READ_FROZEN_WEIGHTS.match(name_of(node)):
                readers = everyone
            call.reads.update((reader.number, reader.steps_before(graph.origins[node].time)) for reader in readers)

    def _end(self, call: Call, graph: Graph, roots: Any) -> None:
        recorder, updates = self._recorder, self._recorder.updates
        for trainer, leaves in call.fed.items():
            if call.accumulates or trainer is updates.manual:
                trainer.receive(Delivery(call.index, call.site, leaves, trainer in call.stale))
                updates.notice_fed(trainer, leaves)
        written = recorder.plan.follows(call.index)
        fields = describe(call)
        if written and recorder.plan.measure:
            fields["loss"] = sketch(roots[0])
            fields["gradient"] = self._sum_gradients(call)
            fields["random"] = updates.chance()
        (recorder.facts.write if written else recorder.facts.hold)("backward", fields)
        for leaf in call.loose:
            leaf.seen = Clock.now
            # An update by hand then moves nothing. Beside an optimizer, such a gradient is more often data.
            if recorder.plan.still and not updates.made and getattr(leaf.tensor(), "grad", None) is not None:
                leaf.tensor().grad.detach().zero_()  # type: ignore[union-attr]
        call.site.last_backward = Clock.now
        updates.backwards += 1
        Clock.tick()
        recorder.after_backward(call, graph, roots[0])

    def _sum_gradients(self, call: Call) -> list[float]:
        """What is left to compare in a run that makes no update. A sum, so that the leaves' order does not matter."""
        leaves = set(call.loose)
        if call.index == self._recorder.plan.fault:
            leaves.update(*call.fed.values())
        for leaf in leaves:
            leaf.gradient = sketch(getattr(leaf.tensor(), "grad", None))
        return [sum(sorted(leaf.gradient[part] for leaf in leaves if leaf.gradient)) for part in range(3)]


def by_name(args: Any, kwargs: Any) -> dict[str, Any]:
    """The engine's arguments."""
    return {**dict(zip(("tensors", "grad_tensors", "keep_graph", "create_graph", "inputs"), args)), **kwargs}


def describe(call: Call) -> dict[str, Any]:
    return {
        "index": call.index,
        "time": Clock.now,
        "previous": call.previous,
        "site": call.site,
        "accumulates": call.accumulates,
        "retains": call.retains,
        "feeds": [trainer.number for trainer in call.fed],
        "stale": [trainer.number for trainer in call.stale],
        "needs": list(call.needs),
        "revisits": list(call.revisits - {-1}),
        "repeats": list(call.repeats),
        "is_scalar": call.is_scalar,
        "divisors": call.divisors,
        "forwards": call.forwards,
        "oldest": call.oldest,
        "misses_input": call.misses_input,
        "reads": list(call.reads),
        "operations": [[number, list(names)] for number, names in call.operations.items()],
    }


def are_plain(roots: Any) -> bool:
    """False for the fake tensors of torch.compile and the wrapped ones of torch.func."""
    for root in roots:
        if isinstance(root, torch.Tensor) and (type(root).__name__ in _FAKES or _is_wrapped(root)):
            return False
    return True


def misses_input(graph: Graph, leaves: dict[Any, Leaf]) -> bool:
    fresh = graph.reachable(
        graph.roots, blocked=lambda node: node in graph.origins and graph.origins[node].visitor >= 0
    )
    inputs = {node: leaf for node, leaf in leaves.items() if not leaf.trainers}
    new = {graph.leaves[node].shape for node, leaf in inputs.items() if node in fresh and leaf.seen < 0}
    return any(graph.leaves[node].shape in new for node, leaf in inputs.items() if node not in fresh and leaf.seen >= 0)


def stale_trainers(graph: Graph, old: list[Any], leaves: dict[Any, Leaf]) -> set[Trainer]:
    """Optimizers that get a gradient through a node made before they last moved that parameter."""
    stale: set[Trainer] = set()
    seen: set[Any] = set()
    # Oldest first: a leaf is then first met from the oldest node above it.
    for node in sorted(old, key=lambda each: graph.origins[each].time):
        if node in seen or graph.is_live_view(node):
            continue
        below = graph.reachable([node], blocked=seen.__contains__)
        seen |= below
        for leaf in (leaves[each] for each in below if each in leaves):
            if leaf.updated >= graph.origins[node].time:
                stale.update(leaf.trainers)
    return stale
