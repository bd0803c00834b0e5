"""The evidence of the runs, together with the source that they ran."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from autofix.flow.census import grouped_names
from autofix.flow.evidence import Evidence, NoEvidence
from autofix.model.edit import Option
from autofix.model.flow import Event, Use
from autofix.model.graph import Frame, Node, Path, Stack, spell
from autofix.model.job import DetachStyle
from autofix.model.report import Finding, Related, Span
from autofix.model.tally import Weight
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

    def place(self, stack: Stack) -> Place:
        if not stack:
            raise NoEvidence("it happens outside your own files")
        return self.code.place(stack[-1])

    def failing(self, depth: int) -> Place:
        return self.code.place(self.fault.stack[depth])

    def paths_to(self, identity: int, depth: int) -> tuple[Path, ...]:
        """How a function that is running at the fault can name an object, shortest first."""
        return self.flow.names.get((depth, identity), ())

    def name_of(self, identity: int, depth: int) -> str | None:
        return next(map(spell, self.paths_to(identity, depth)), None)

    def optimizer_name(self, number: int | None) -> str:
        named = [variable for variable in self.variables("optimizer") if variable.optimizer == number]
        name = (
            max(named, key=lambda variable: variable.depth).text
            if named
            else dict(self.run.tally.names).get(number or 0)
        )
        return f"`{name}`" if name and number is not None else "the optimizer"

    def optimizer_at(self, depth: int, number: int | None = None) -> str | None:
        """What a running function calls that optimizer, by default the fault's."""
        wanted, stack = self.fault.optimizer if number is None else number, self.fault.stack
        sees_globals = stack[0].function == "<module>" and stack[0].span.file == stack[depth].span.file
        known = [*self.variables("optimizer", depth=depth), *self.variables("optimizer", depth=0) * sees_globals]
        return next((variable.text for variable in known if variable.optimizer == wanted), None)

    def weight_names(self, weights: Iterable[Weight]) -> str:
        texts = [f"`{name}`" for name in grouped_names(self.run.tally, weights)]
        return listed(texts if len(texts) <= 3 else [*texts[:2], f"{len(texts) - 2} more"]) or "a parameter"

    def as_meant(self, finding: Finding, answer: str, question: str) -> Option:
        silencing = f"To say so for good, put `# autofix: ignore[{finding.kind}]` on the marked line."
        return Option(finding, tuple, f"{answer} {silencing}", question)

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
