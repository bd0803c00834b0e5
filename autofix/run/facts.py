"""Turns the tracer's files into a `Run`."""

from __future__ import annotations

import contextlib
import json
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import cattrs

from autofix.model.graph import Frame, Graph, Node, Stack, Variable
from autofix.model.report import Span
from autofix.model.run import SILENT, Fault, Learned, Run, State, Usage, Write
from autofix.model.tally import Birth, Name, Slope, Tally
from autofix.model.text import source_lines
from autofix.model.training import Backward, Sketch, Update
from autofix.run.flow_facts import read_flow

Fact = dict[str, Any]
_Record = TypeVar("_Record")


def load(folder: Path) -> list[list[Fact]]:
    """The facts of each process of a run."""
    return [list(_parse(path.read_bytes().splitlines())) for path in folder.glob("*.jsonl")]


def _parse(lines: Iterable[bytes]) -> Iterable[Fact]:
    for line in lines:
        with contextlib.suppress(ValueError):  # a process that was killed can leave half a line
            yield json.loads(line)


def read_run(processes: list[list[Fact]], read: Callable[[Path], bytes], wanted: tuple[int, int] | None) -> Run:
    """The process with a fault, else the wanted one, else the first that trains."""
    readers = [Reader(facts, read) for facts in processes]
    ranks: defaultdict[int, list[Reader]] = defaultdict(list)
    for reader in sorted(readers, key=lambda reader: reader.introduction.get("since", 0)):
        if reader.trains:
            ranks[reader.introduction.get("rank", 0)].append(reader)
    named = {(rank, place): reader for rank in sorted(ranks) for place, reader in enumerate(ranks[rank])}
    seeded = next(filter(None, (reader.of("seed") for reader in readers)), [])
    seeds = tuple(fact["seed"] for fact in seeded)
    untraced = tuple(fact["name"] for reader in readers for fact in reader.of("untraced"))
    next_turn = next(((fact["turn"], fact["name"]) for reader in readers for fact in reader.of("next-turn")), None)
    whole: dict[str, Any] = {"seeds": seeds, "untraced": untraced, "next_turn": next_turn}
    if not named:
        return Run("finished", **whole)
    process = min(named, key=lambda key: (named[key].gravity, key != wanted))
    stops = [fact["reason"] for reader in readers for fact in reader.of("end") if fact["reason"] != "finished"]
    ending: Any = "fault" if "fault" in stops else stops[0] if stops else "finished"
    others = (key for key, reader in named.items() if key != process and reader.introduction.get("whole"))
    whole["others"] = tuple(replace(named[key].run(), ending=ending, process=key) for key in others)
    return replace(named[process].run(), ending=ending, process=process, **whole)


def _converter() -> cattrs.Converter:
    converter = cattrs.Converter(detailed_validation=False)
    hooks: dict[Any, Callable[[Any, Any], Any]] = {
        # What the reader has looked up or built already.
        **dict.fromkeys((Stack, tuple[Stack, ...], Frame | None, Graph), lambda value, _: value),
        Backward | None: lambda call, _: converter.structure(call, Backward) if isinstance(call, dict) else call,
        # JSON has no numbers as keys, so the tracer writes pairs.
        Mapping[int, int]: lambda pairs, _: dict(pairs),
        Mapping[int, frozenset[str]]: lambda pairs, _: {number: frozenset(names) for number, names in pairs},
        # A long run has thousands of these, and cattrs would convert them number by number.
        frozenset[int]: lambda numbers, _: frozenset(numbers),
        frozenset[tuple[int, int]]: lambda pairs, _: frozenset(map(tuple, pairs)),
        tuple[float, ...]: lambda numbers, _: tuple(numbers),
        Sketch | None: lambda sketch, _: sketch and tuple(sketch),
        tuple[Sketch | None, ...]: lambda sketches, _: tuple([sketch and tuple(sketch) for sketch in sketches]),
    }
    for kind, hook in hooks.items():
        converter.register_structure_hook_func(partial(operator.eq, kind), hook)
    return converter


_CONVERTER = _converter()


@dataclass
class Reader:
    """The facts of one process."""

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
        return any(map(self.of, ("backward", "update", "fault", "hint", "birth")))

    @property
    def gravity(self) -> int:
        return min((int(fact["symptom"] in SILENT) for fact in self.of("fault")), default=2)

    @cached_property
    def _stacks(self) -> dict[int, Stack]:
        return {fact["number"]: tuple(map(self.frame, fact["frames"])) for fact in self.of("site")}

    def frame(self, position: list[Any]) -> Frame:
        file, function, line, end_line, column, end_column = position
        if file not in self._lines:
            self._lines[file] = source_lines(self.read(Path(file)), name=file)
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

    def stack(self, number: int | None) -> Stack:
        return () if number is None else self._stacks[number]

    def record(self, kind: type[_Record], fact: Fact, **resolved: object) -> _Record:
        """Fields come from the fact's keys of the same name, and `stack` from its site."""
        return _CONVERTER.structure({**fact, "stack": self.stack(fact.get("site")), **resolved}, kind)

    def _nested(self, kind: type[_Record], fact: Fact) -> _Record:
        return _CONVERTER.structure(self._with_stacks(fact), kind)

    def _with_stacks(self, value: Any, key: str = "") -> Any:
        """In these facts, a key's ending says that it holds a site, or several."""
        if key in ("site", "stack") or key.endswith("_at"):
            return self.stack(value)
        if key.endswith("_stacks"):
            return tuple(map(self.stack, value))
        if isinstance(value, dict):
            return {"stack" if name == "site" else name: self._with_stacks(each, name) for name, each in value.items()}
        is_nested = isinstance(value, list) and value and isinstance(value[0], dict)
        return list(map(self._with_stacks, value)) if is_nested else value

    def run(self) -> Run:
        updates = sorted((self.record(Update, fact) for fact in self.of("update")), key=lambda update: update.time)
        backwards = {fact["index"]: self.record(Backward, fact) for fact in self.of("backward")}
        end = next(iter(self.of("end")), {})  # a run that was killed has none
        graphs, faults = self._graphs_and_faults()
        return Run(
            ending="finished",
            hooked=self.introduction.get("hooked", True),
            is_exposed=self.introduction.get("exposed", False),
            usage=self.record(Usage, end),
            counts=dict(end["counts"]) if end else {update.optimizer: update.number + 1 for update in updates},
            backward_count=end["backwards"] if end else max(backwards, default=-1) + 1,
            backwards=backwards,
            updates=tuple(updates),
            states=tuple(self.record(State, fact) for fact in self.of("state")),
            learned=next((self.record(Learned, fact) for fact in self.of("learned")), None),
            faults=faults,
            hints=tuple(self.record(Fault, fact, graph=Graph()) for fact in self.of("hint")),
            tally=next((self._nested(Tally, fact) for fact in reversed(self.of("tally"))), Tally()),
            births=tuple(self._nested(Birth, fact) for fact in self.of("birth")),
            slopes=tuple(self._nested(Slope, fact) for fact in self.of("slope")),
            names=tuple(self._nested(Name, name) for fact in self.of("scope") for name in fact["names"]),
            sizes=tuple((fact["optimizer"], tuple(fact["norms"])) for fact in self.of("sizes")),
            graphs=graphs,
            flow=read_flow(self.of, self.stack),
            write=next(map(self._write, self.of("write")), None),
            splits=self._sites("split"),
            escapes=self._sites("escape"),
            hidden_writes=self._sites("hidden-write"),
            saved_hooks=self._sites("saved-hooks"),
            never_stepped=tuple(map(self.stack, end.get("never_stepped", ()))),
            outputs=next((fact["files"] for fact in self.of("outputs")), {}),
        )

    def _sites(self, kind: str) -> tuple[Stack, ...]:
        return tuple(self.stack(fact["site"]) for fact in self.of(kind))

    def _graphs_and_faults(self) -> tuple[dict[int, Graph], tuple[Fault, ...]]:
        """A fault's graph is the last one written before it; for a stale one, the last from its own backward call."""
        seen: list[Fact] = []
        faults = []
        for fact in self.facts:
            if fact["fact"] == "graph":
                seen.append(fact)
            elif fact["fact"] == "fault" and self._stands(fact):
                own = (graph for graph in reversed(seen) if graph["call"] and graph["call"]["site"] == fact["site"])
                faults.append(self._fault(fact, next(own, seen[-1]) if fact["symptom"] == "stale" else seen[-1]))
        return {graph["call"]["index"]: self._graph(graph) for graph in seen if graph["call"]}, tuple(faults)

    def _stands(self, fault: Fact) -> bool:
        if not fault.get("tentative"):
            return True
        acquitted = any(acquittal["optimizer"] == fault["optimizer"] for acquittal in self.of("acquittal"))
        return not acquitted and any(end["reason"] == "finished" for end in self.of("end"))

    def _graph(self, fact: Fact) -> Graph:
        """By hand, which is twice as fast for a large graph: its entries leave most fields out."""
        nodes: dict[int, Node] = {}
        for number, entry in sorted(enumerate(fact["nodes"]), key=lambda numbered: "children" in numbered[1]):
            fields = dict(entry)
            children = tuple(nodes[child] for child in fields.pop("children", ()))
            stack, trainers = self.stack(fields.pop("site", None)), tuple(fields.pop("trainers", ()))
            module, built = fields.pop("built", None) or ("", None)
            fields["last_backward"] = fields.pop("visitor", -1)
            nodes[number] = Node(
                **fields, children=children, stack=stack, trainers=trainers, module=module, built=self.stack(built)
            )
        variables = []
        for fields in map(dict, fact["variables"]):
            path, stack = tuple(map(tuple, fields.pop("path"))), self.stack(fields.pop("site", None))
            node = nodes.get(fields.pop("node", -1))
            fields["last_backward"] = fields.pop("visitor", -1)
            variables.append(Variable(**fields, path=path, stack=stack, node=node))
        return Graph(tuple(nodes[root] for root in fact["roots"]), tuple(nodes.values()), tuple(variables))

    def _fault(self, fact: Fact, graph: Fact) -> Fault:
        call = self.record(Backward, graph["call"]) if graph["call"] else None
        return self.record(
            Fault,
            fact,
            backward=call.index if call else fact["backward"],
            graph=self._graph(graph),
            call=call,
            library=self.frame(fact["library"]) if "library" in fact else None,
            suspects=tuple(map(self.stack, fact.get("suspects", ()))),
        )

    def _write(self, fact: Fact) -> Write:
        flagged = fact.get("flagged", {})
        return self.record(
            Write,
            fact,
            saver=self.stack(fact["saver"]),
            writer=self.stack(fact["writer"]),
            module=flagged.get("name", ""),
            constructed=tuple(map(self.frame, flagged.get("frames", ()))),
            library=self.frame(fact["library"]) if "library" in fact else None,
        )
