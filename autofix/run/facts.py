"""Turns the tracer's files into a `Run`."""

from __future__ import annotations

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from autofix.model.graph import Frame, Graph, Node, Stack, Variable
from autofix.model.report import Span
from autofix.model.run import SILENT, Backward, Fault, Run, Sketch, State, Update, Usage, Write
from autofix.model.text import source_lines
from autofix.run.flow_facts import read_flow

Fact = dict[str, Any]


def load(folder: Path) -> list[list[Fact]]:
    """The facts of each process of a run."""
    return [list(_parse(path.read_bytes().splitlines())) for path in folder.glob("*.jsonl")]


def _parse(lines: Iterable[bytes]) -> Iterable[Fact]:
    for line in lines:
        with contextlib.suppress(ValueError):  # a process that was killed can leave half a line
            yield json.loads(line)


def read_run(processes: list[list[Fact]], read: Callable[[Path], bytes], wanted: tuple[int, int] | None) -> Run:
    """The process with a fault, else the wanted one, else the first that trains."""
    readers = [_Reader(facts, read) for facts in processes]
    ranks: defaultdict[int, list[_Reader]] = defaultdict(list)
    for reader in sorted((each for each in readers if each.trains), key=lambda each: each.introduction.get("since", 0)):
        ranks[reader.introduction.get("rank", 0)].append(reader)
    named = {(rank, place): reader for rank in sorted(ranks) for place, reader in enumerate(ranks[rank])}
    seeds = tuple(next(([fact["seed"] for fact in each.of("seed")] for each in readers if each.of("seed")), ()))
    if not named:
        return Run("finished", seeds=seeds)
    process = min(named, key=lambda key: (named[key].gravity, key != wanted))
    stops = [fact["reason"] for reader in readers for fact in reader.of("end") if fact["reason"] != "finished"]
    ending: Any = "fault" if "fault" in stops else stops[0] if stops else "finished"
    return replace(named[process].run(), ending=ending, process=process, seeds=seeds)


def _sketch(numbers: list[float] | None) -> Sketch | None:
    return (numbers[0], numbers[1], numbers[2]) if numbers else None


@dataclass
class _Reader:
    facts: list[Fact]
    read: Callable[[Path], bytes]

    def __post_init__(self) -> None:
        self._by_kind: defaultdict[str, list[Fact]] = defaultdict(list)
        self._lines: dict[str, list[str]] = {}
        for fact in self.facts:
            self._by_kind[fact["fact"]].append(fact)

    def of(self, kind: str) -> list[Fact]:
        return self._by_kind[kind]

    @property
    def introduction(self) -> Fact:
        return next(iter(self.of("process")), {})

    @property
    def trains(self) -> bool:
        return any(map(self.of, ("backward", "update", "fault")))

    @property
    def gravity(self) -> int:
        return min((int(fact["symptom"] in SILENT) for fact in self.of("fault")), default=2)

    @cached_property
    def _stacks(self) -> dict[int, Stack]:
        return {fact["number"]: tuple(map(self._frame, fact["frames"])) for fact in self.of("site")}

    def _frame(self, position: list[Any]) -> Frame:
        file, function, line, end_line, column, end_column = position
        if file not in self._lines:
            self._lines[file] = source_lines(self.read(Path(file)))
        first, last = ((self._lines[file][number - 1 : number] or [""])[0] for number in (line, end_line))
        if column < 0:
            indent = len(first) - len(first.lstrip())
            return Frame(Span(Path(file), line, indent + 1, line, len(first.rstrip()) + 1), function, precise=False)
        # Python counts columns in UTF-8 bytes, whatever the file's encoding.
        start, end = (
            len(text.encode(errors="replace")[:count].decode(errors="ignore"))
            for text, count in ((first, column), (last, end_column))
        )
        return Frame(Span(Path(file), line, start + 1, end_line, end + 1), function, offsets=(column, end_column))

    def _stack(self, number: int | None) -> Stack:
        return () if number is None else self._stacks[number]

    def run(self) -> Run:
        updates = tuple(map(self._update, self.of("update")))
        backwards = {fact["index"]: self._backward(fact) for fact in self.of("backward")}
        end = next(iter(self.of("end")), None)
        graphs, faults = self._graphs_and_faults()
        return Run(
            ending="finished",
            hooked=self.introduction.get("hooked", True),
            usage=Usage(end["seconds"], end["cores"], end["memory"], end["accelerated"]) if end else Usage(),
            counts=dict(end["counts"])
            if end
            else {each.optimizer: each.number + 1 for each in sorted(updates, key=lambda u: u.number)},
            backward_count=end["backwards"] if end else max(backwards, default=-1) + 1,
            backwards=backwards,
            updates=tuple(sorted(updates, key=lambda update: update.time)),
            states=tuple(map(self._state, self.of("state"))),
            faults=faults,
            graphs=graphs,
            flow=read_flow(self.of, self._stack),
            write=next(map(self._write, self.of("write")), None),
            splits=tuple(self._stack(fact["site"]) for fact in self.of("split")),
            escapes=tuple(self._stack(fact["site"]) for fact in self.of("escape")),
            hidden_writes=tuple(self._stack(fact["site"]) for fact in self.of("hidden-write")),
            saved_hooks=tuple(self._stack(fact["site"]) for fact in self.of("saved-hooks")),
            never_stepped=tuple(map(self._stack, end.get("never_stepped", ()) if end else ())),
            outputs=next((fact["files"] for fact in self.of("outputs")), {}),
        )

    def _graphs_and_faults(self) -> tuple[dict[int, Graph], tuple[Fault, ...]]:
        """A fault's graph is the last one written before it; for a stale one, the last from its own backward call."""
        seen: list[Fact] = []
        faults = []
        for fact in self.facts:
            if fact["fact"] == "graph":
                seen.append(fact)
            elif fact["fact"] == "fault" and self._stands(fact):
                own = (each for each in reversed(seen) if each["call"] and each["call"]["site"] == fact["site"])
                faults.append(self._fault(fact, next(own, seen[-1]) if fact["symptom"] == "stale" else seen[-1]))
        return {each["call"]["index"]: self._graph(each) for each in seen if each["call"]}, tuple(faults)

    def _stands(self, fault: Fact) -> bool:
        if not fault.get("tentative"):
            return True
        acquitted = any(each["optimizer"] == fault["optimizer"] for each in self.of("acquittal"))
        return not acquitted and any(end["reason"] == "finished" for end in self.of("end"))

    def _backward(self, fact: Fact) -> Backward:
        sets: Fact = {name: frozenset(fact[name]) for name in ("feeds", "stale", "needs", "revisits")}
        return Backward(
            **{name: fact[name] for name in ("index", "time", "previous", "accumulates", "retains")},
            **sets,
            stack=self._stack(fact["site"]),
            reads=frozenset(map(tuple, fact["reads"])),
            operations={number: frozenset(names) for number, names in fact["operations"]},
            loss=_sketch(fact.get("loss")),
            gradient=_sketch(fact.get("gradient")),
            random=fact.get("random", 0),
            repeats=frozenset(fact.get("repeats", ())),
            is_scalar=fact.get("is_scalar", True),
            divisors=frozenset(map(tuple, fact.get("divisors", ()))),
            oldest=fact.get("oldest", -1),
            misses_input=fact.get("misses_input", False),
        )

    def _update(self, fact: Fact) -> Update:
        return Update(
            **{name: fact[name] for name in ("optimizer", "number", "time", "backwards")},
            stack=self._stack(fact["site"]),
            rates=tuple(fact["rates"]),
            sources=dict(fact["sources"]),
            gradients=tuple(map(_sketch, fact.get("gradients", ()))),
            values=tuple(map(_sketch, fact.get("values", ()))),
            random=fact.get("random", 0),
            settings=fact.get("settings", 0),
            reached=frozenset(fact.get("reached", ())),
        )

    @staticmethod
    def _state(fact: Fact) -> State:
        parameters, buffers = (
            tuple((name, _sketch(each)) for name, each in fact[table]) for table in ("parameters", "buffers")
        )
        return State(frozenset(map(tuple, fact["counts"])), parameters, buffers)

    def _graph(self, fact: Fact) -> Graph:
        entries = fact["nodes"]
        nodes: dict[int, Node] = {}
        for number in sorted(range(len(entries)), key=lambda each: "children" in entries[each]):
            fields = dict(entries[number])
            children = tuple(nodes[child] for child in fields.pop("children", ()))
            stack, trainers = self._stack(fields.pop("site", None)), tuple(fields.pop("trainers", ()))
            module, built = fields.pop("built", None) or ("", None)
            nodes[number] = Node(
                **fields, children=children, stack=stack, trainers=trainers, module=module, built=self._stack(built)
            )
        variables = []
        for fields in map(dict, fact["variables"]):
            path, stack = tuple(map(tuple, fields.pop("path"))), self._stack(fields.pop("site", None))
            node = nodes.get(fields.pop("node", -1))
            variables.append(Variable(**fields, path=path, stack=stack, node=node))
        return Graph(tuple(nodes[root] for root in fact["roots"]), tuple(nodes.values()), tuple(variables))

    def _fault(self, fact: Fact, graph: Fact) -> Fault:
        call = self._backward(graph["call"]) if graph["call"] else None
        return Fault(
            **{
                name: fact[name] for name in ("message", "nested", "in_forward", "optimizer", "reached") if name in fact
            },
            symptom=fact["symptom"],
            stack=self._stack(fact["site"]),
            backward=call.index if call else fact["backward"],
            counts=dict(fact["counts"]),
            graph=self._graph(graph),
            call=call,
            library=self._frame(fact["library"]) if "library" in fact else None,
            suspects=tuple(map(self._stack, fact.get("suspects", ()))),
        )

    def _write(self, fact: Fact) -> Write:
        flagged = fact.get("flagged", {})
        return Write(
            **{name: fact[name] for name in ("saved_at", "time", "lasting", "trainable", "optimizer")},
            saver=self._stack(fact["saver"]),
            writer=self._stack(fact["writer"]),
            module=flagged.get("name", ""),
            constructed=tuple(map(self._frame, flagged.get("frames", ()))),
            library=self._frame(fact["library"]) if "library" in fact else None,
        )
