"""Rewrites statements so that they can run in another function, or for another turn of a loop that has ended."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from dataclasses import dataclass, field

from autofix_transforms import edits, statements
from autofix_transforms.analysis import forms, names
from autofix_transforms.recompute import respelled

from autofix.flow.evidence import NoEvidence
from autofix.model.flow import Event, Use
from autofix.model.graph import Path, spell
from autofix.repair.code import Place
from autofix.repair.context import Context

_MOST_STATEMENTS = 12


@dataclass
class Transplant:
    """Each input is named as the destination can name the same object. One that it cannot is computed there too."""

    context: Context
    depth: int
    """The destination: a function that is running at the fault."""
    entry: str | None = None
    """The position in their lists of the inputs that were kept there."""
    index: str = ""
    """The destination's own expression for that position. Without one, each list gets a variable."""
    chain: dict[Place, None] = field(default_factory=dict)
    renames: list[edits.Edit] = field(default_factory=list)
    lists: dict[str, str] = field(default_factory=dict)

    @property
    def destination(self) -> Place:
        return self.context.failing(self.depth)

    def take(self, places: Iterable[Place], events: Iterable[Event]) -> None:
        """Whole statements, with the executions of them that are to be repeated."""
        self.chain.update(dict.fromkeys(places))
        if len(self.chain) > _MOST_STATEMENTS:
            raise NoEvidence("too much would have to be computed again")
        for event in events:
            self.resolve(event.uses)

    def resolve(self, uses: Iterable[Use]) -> None:
        for use in (use for use in uses if use.form in ("name", "target") or (use.form == "member" and self.entry)):
            place, source = self.context.place_of(use), use.source
            is_own = source and source.call == use.event.call and self._has(source)
            if is_own or (use.form != "member" and self._is_visible(use, place)):
                continue
            if name := self._name(use):
                self.renames += [
                    edit for edit in edits.replace(place.source, place.node, name) if edit not in self.renames
                ]
            elif source and source.call == use.event.call and self._can_repeat(source):
                self.take([self.context.place_of(source)], [source])
            else:
                raise NoEvidence(f"`{use.name}` on {place.where} is no longer at hand")

    def _has(self, event: Event) -> bool:
        return any(statement.holds(self.context.place_of(event)) for statement in self.chain)

    def _is_visible(self, use: Use, place: Place) -> bool:
        """Whether its name means the same at the destination."""
        destination, failing = self.destination, self.context.failing_event
        home = names.scope_of(place.source, place.node, use.name)
        if place.source is not destination.source:
            is_known = hasattr(builtins, use.name) or use.name in names.imported(destination.source)
            return use.value.kind == "code" and is_known
        if home is not names.scope_of(place.source, destination.node, use.name) or failing is None:
            return False
        if home is not place.source.module and all(event.call != use.event.call for event in failing.ancestry):
            return (("name", use.name),) in self.context.paths_to(
                use.value.identity, self.depth
            ) or home is not place.scope
        later = (event for event in self.context.flow.events if use.order < event.order < failing.order)
        return not any(use.name in event.binds and self.context.place_of(event).scope is home for event in later)

    def _name(self, use: Use) -> str | None:
        for path in self.context.paths_to(use.value.identity, self.depth):
            position = next((place for place, step in enumerate(path) if step == ("list", self.entry)), None)
            if position is None and (self.entry is None or not _goes_through_a_list(path)):
                return spell(path)
            if position is not None:
                holder, rest = spell(path[:position]), spell(path[position + 1 :])
                return f"{holder}[{self.index}]{rest}" if self.index else self._variable(use.name, holder) + rest
        return None

    def _variable(self, wanted: str, holder: str) -> str:
        destination = self.destination
        taken = {
            *names.parameters(destination.scope),
            *names.reads(destination.source, next(iter(destination.loops), destination.scope)),
        }
        name = next((name for name, known in self.lists.items() if known == holder), wanted + "_" * (wanted in taken))
        self.lists[name] = holder
        return name

    def _can_repeat(self, event: Event) -> bool:
        effects = self.context.flow.effects([event], "random", "builds", "step", "backward", "weights")
        is_pure = not effects and not any(inner.changes or inner.stores for inner in event.with_callees())
        return is_pure and forms.is_assignment(self.context.place_of(event).node)

    def spelled(self, expression: Place) -> str:
        return respelled(expression.source, expression.node, self.renames)

    def lines(self) -> list[statements.Line]:
        chain, destination = sorted(self.chain, key=lambda place: place.span), self.destination
        if chain and chain[0].scope is not destination.scope:
            own = {name for place in chain for name in names.binds(place.source, place.node) if "." not in name}
            local = {*names.parameters(destination.scope), *names.binds(destination.source, destination.scope)}
            self._keep_apart(chain, own & local)
        return [line for place in chain for line in statements.lift(place.source, place.statement, self.renames, False)]

    def _keep_apart(self, chain: list[Place], clashing: set[str]) -> None:
        for place in chain:
            for mention in names.mentions(place.source, place.node, clashing):
                fresh = names.fresh_name(self.destination.source, mention.value)
                self.renames += edits.replace(place.source, mention, fresh)


def _goes_through_a_list(path: Path) -> bool:
    return any(kind in ("list", "deque") for kind, _ in path)
