"""The evidence of the runs, together with the source that they ran."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from autofix.flow.evidence import Evidence
from autofix.model.graph import Node, Stack
from autofix.model.job import DetachStyle
from autofix.model.report import Related
from autofix.model.wording import listed
from autofix.repair.code import Code


@dataclass(frozen=True)
class Context(Evidence):
    code: Code
    style: DetachStyle

    def optimizer_name(self, number: int | None) -> str:
        named = [each for each in self.variables("optimizer") if each.optimizer == number]
        return f"`{max(named, key=lambda each: each.depth).text}`" if named else "the optimizer"

    def leaf_names(self, nodes: Iterable[Node]) -> str:
        leaves = set(nodes)
        named = {each.node: f"`{each.text}`" for each in reversed(self.variables("leaf")) if each.node in leaves}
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
