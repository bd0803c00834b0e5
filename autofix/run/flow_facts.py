"""Turns the facts of the taps into a `Flow`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from autofix.model.flow import Event, Flow, Use, Value
from autofix.model.graph import Path, Stack

Fact = dict[str, Any]


def read_flow(of: Callable[[str], list[Fact]], stack: Callable[[int], Stack]) -> Flow:
    """`of` gives the facts of one kind."""
    if of("taps-failed"):
        return Flow()
    batches = of("events")
    expressions = {
        number: {"span": stack(site)[0].span, "form": form, "name": "", "outer": outer}
        | {"callee" if form == "call" else "name": name}
        for batch in batches
        for number, site, form, name, outer in batch["expressions"]
    }
    facts = sorted((fact for batch in batches for fact in batch["events"]), key=lambda fact: fact["number"])
    events = {fact["number"]: _event(fact, stack(fact["site"])) for fact in facts}
    for fact in facts:
        event = events[fact["number"]]
        event.parent, event.loop = events.get(fact["parent"]), events.get(fact["loop"])
        if event.parent:
            event.parent.children.append(event)
        event.uses += [
            Use(
                event,
                **expressions[use["expression"]],
                **{name: use[name] for name in ("order", "serial", "expression")},
                value=_value(use),
                source=events.get(use["source"]),
                draws="draws" in use,
            )
            for use in fact["uses"]
        ]
    names: defaultdict[tuple[int, int], tuple[Path, ...]] = defaultdict(tuple)
    for depth, path, identity in (name for fact in of("names")[:1] for name in fact["names"]):
        names[depth, identity] += (tuple(map(tuple, path)),)
    return Flow(tuple(events.values()), dict(names))


def _event(fact: Fact, stack: Stack) -> Event:
    return Event(
        fact["number"],
        stack,
        fact["time"],
        fact["call"],
        binds=frozenset(fact["binds"]),
        changes=frozenset(fact["changes"]),
        writes=frozenset(fact["writes"]),
        stores=frozenset(map(tuple, fact["stores"])),
        effects=frozenset(map(tuple, fact["effects"])),
        records=fact["records"],
        made=tuple(map(tuple, fact["made"])),
    )


def _value(fact: Fact) -> Value:
    return Value(
        **{name: fact[name] for name in ("kind", "identity", "storage", "length", "is_live") if name in fact},
        shape=None if fact.get("shape") is None else tuple(fact["shape"]),
        nodes=frozenset(fact.get("nodes", ())),
        optimizers=frozenset(fact.get("optimizers", ())),
    )
