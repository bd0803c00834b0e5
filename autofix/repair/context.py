"""The evidence of the runs, together with the source that they ran."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from autofix.flow.evidence import Evidence
from autofix.model.flow import Event, Use
from autofix.model.graph import Frame, Node, Path, Stack, spell
from autofix.model.job import DetachStyle
from autofix.model.report import Related, Span
from autofix.model.wording import listed
from autofix.repair.code import Code, Place


@dataclass(frozen=True)
class Context(Evidence):
    code: Code
    style: DetachStyle

    @cached_property
    def _places(self) -> dict[Span, Place]:
        return {}

    def place_of(self, seen: Use | Event) -> Place:
        if seen.span not in self._places:
            self._places[seen.span] = self.code.place(Frame(seen.span, ""))
        place = self._places[seen.span]
        return place.whole if isinstance(seen, Event) else place

    def executions(self, place: Place) -> list[Event]:
        """Of its statement, and of those in that statement's blocks."""
        return self.flow.within(place.whole.span)

    def uses_of(self, place: Place) -> list[Use]:
        """Every recorded evaluation of this expression."""
        uses = (use for event in self.executions(place) for use in event.uses)
        return [use for use in uses if self.place_of(use).node is place.node]

    def failing(self, depth: int) -> Place:
        return self.code.place(self.fault.stack[depth])

    def paths_to(self, identity: int, depth: int) -> tuple[Path, ...]:
        """How a function that is running at the fault can name an object, shortest first."""
        return self.flow.names.get((depth, identity), ())

    def name_of(self, identity: int, depth: int) -> str | None:
        return next(map(spell, self.paths_to(identity, depth)), None)

    def optimizer_name(self, number: int | None) -> str:
        named = [variable for variable in self.variables("optimizer") if variable.optimizer == number]
        return f"`{max(named, key=lambda variable: variable.depth).text}`" if named else "the optimizer"

    def leaf_names(self, nodes: Iterable[Node]) -> str:
        leaves = set(nodes)
        named = {leaf.node: f"`{leaf.text}`" for leaf in reversed(self.variables("leaf")) if leaf.node in leaves}
        texts = sorted(named.values())
        return listed(texts if len(texts) <= 3 else [*texts[:2], "other parameters"]) or "a parameter"

    def related(self, role: str, stack: Stack, note: str) -> tuple[Related, ...]:
        return (Related(role, stack[-1].span, note),) if stack else ()

    def fails(self, note: str = "fails here") -> tuple[Related, ...]:
        return self.related("fails", self.fault.stack, note if self.fault.message else "uses it here")

    def consequence(self) -> str:
        return {
            "freed": "An earlier backward call has freed that graph, and this one needs it again.",
            "overwritten": "A step has since changed the weights that this old graph was computed with.",
        }.get(self.fault.symptom, "Nothing fails, but the gradient flows through values computed from old weights.")
