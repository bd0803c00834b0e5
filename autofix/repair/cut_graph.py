"""`cut-graph`: a term of the loss has been through `.item()`, `.data` or `torch.tensor`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst
from autofix_transforms import statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.keep_graph import cut_operand, keep_graph

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context


class _Slice:
    """Follows a loss back through the source. These calls make no node, so the graph cannot show them."""

    def __init__(self, context: Context, escapes: Sequence[Stack]) -> None:
        self._code, self._escapes = context.code, escapes
        self._live = {each.text for each in context.variables("tensor")}
        self._known: dict[cst.CSTNode, bool] = {}
        self.first_cuts: list[Place] = []
        """Where a tensor with a graph loses it."""
        self.rewraps: list[Place] = []
        """Where such a value is turned into a tensor, or a number, again."""

    def follow(self, place: Place, callers: Stack) -> bool:
        """Whether the value of this code has been cut. `callers` is the stack that its function runs under."""
        if place.node not in self._known:
            self._known[place.node] = False
            self._known[place.node] = self._follow(place, callers)
        return self._known[place.node]

    def _follow(self, place: Place, callers: Stack) -> bool:
        node, operand = place.node, cut_operand(place.node)
        below = [each for each in self._escapes if each[: len(callers)] == callers and len(each) > len(callers)]
        through = [each for each in below if self.is_at(self._code.place(each[len(callers)]), place)]
        if operand is not None and (
            any(len(each) == len(callers) + 1 for each in through) or self._wraps_live(place, operand)
        ):
            self.first_cuts.append(place)
            return True
        if name := names.dotted(node):
            return self._follow_name(place, name, callers)
        parts = (
            [node.value]
            if isinstance(node, (cst.Attribute, cst.Arg, cst.Assign, cst.AugAssign))
            else place.source.children(node)
        )
        found = [self.follow(place.at(each), callers) for each in parts]
        for escape in (each for each in through if len(each) > len(callers) + 1 and isinstance(node, cst.Call)):
            callee = self._code.place(escape[len(callers) + 1])
            inner = callee if callee.scope is place.scope else None  # a comprehension or lambda
            results = [inner] if inner else map(callee.at, callee.source.find(callee.scope, cst.Return))
            found += [self.follow(result, escape[: len(callers) + 1]) for result in results]
        if any(found) and operand is not None:
            self.rewraps.append(place)
        return any(found) or self._follow_comprehension(place, through, callers)

    def _follow_comprehension(self, place: Place, through: list[Stack], callers: Stack) -> bool:
        """Before Python 3.12 a comprehension runs in a frame of its own."""
        node, inner = place.node, [each for each in through if len(each) > len(callers) + 1]
        if not isinstance(node, (cst.ListComp, cst.GeneratorExp, cst.DictComp)) or not inner:
            return False
        element = node.value if isinstance(node, cst.DictComp) else node.elt
        self._known = {each: cut for each, cut in self._known.items() if not place.source.contains(element, each)}
        return self.follow(place.at(element), inner[0][: len(callers) + 1])

    @staticmethod
    def is_at(escape: Place, place: Place) -> bool:
        is_whole_line = not isinstance(escape.node, cst.BaseExpression) and escape.holds(place)
        return escape.node is place.node or is_whole_line

    def _wraps_live(self, place: Place, operand: cst.CSTNode) -> bool:
        """The legacy constructors cut too, and cannot be watched."""
        return bool(place.calls("Variable", "Tensor", "FloatTensor")) and names.dotted(operand) in self._live

    def _follow_name(self, place: Place, name: str, callers: Stack) -> bool:
        writers = slices.definitions(place.source, name, place.node)
        found = [self.follow(place.at(each.iter if isinstance(each, cst.For) else each), callers) for each in writers]
        if callers and name.split(".")[0] in names.parameters(place.scope) and not name.startswith("self"):
            call = self._code.place(callers[-1])
            found += [self.follow(call.at(arg), callers[:-1]) for arg in getattr(call.node, "args", ())]
        if "." in name:  # stored on an object by another function
            for escape in self._escapes:
                store = self._code.place(escape[-1])
                written = names.writes(store.source, store.statement)
                if any("." in each and each.rsplit(".")[-1] == name.rsplit(".")[-1] for each in written):
                    found.append(self.follow(store.at(store.statement), escape[:-1]))
        return any(found)


def option(context: Context, reading: Reading) -> Option:
    return find(context, reading, context.fault.stack) or _without_a_cut(context)


def find(context: Context, reading: Reading, backward: Stack, detaches_count: bool = True) -> Option | None:
    call = context.code.place(backward[-1])
    found = whole = _Slice(context, context.survey.escapes)
    whole.follow(call, backward[:-1])
    # Beside another cut, a `.detach()` is a constant on purpose.
    slips = [each for each in whole.first_cuts if names.last_name(getattr(each.node, "func", None)) != "detach"]
    cuts = every = slips or whole.first_cuts
    if not cuts or not (slips or detaches_count):
        return None
    if reading.escape:
        found = _Slice(context, [reading.escape])
        found.follow(call, backward[:-1])
        cuts = [each for each in every if each in found.first_cuts]
    if not cuts or (reading.escape and len(every) == 1):
        return _without_a_cut(context)
    if not reading.escape and cuts != whole.first_cuts:
        found = _Slice(context, [each for each in context.survey.escapes if _is_among(context, each, cuts)])
        found.follow(call, backward[:-1])
    finding = Finding(
        kind="cut-graph",
        message=f"{cuts[0].quote} keeps the value of a loss term but drops its graph",
        detail="From there on it is a plain number, so no gradient can reach the parameters behind it.",
        culprit=cuts[0].span,
        culprit_note="the graph ends here",
        related=context.related("fails", backward, "has nothing to go back through"),
    )

    def candidates() -> Iterator[Candidate]:
        lists = {each.text for each in context.variables("list")}
        undone = [*cuts, *found.rewraps]
        changes: list[Change] = [(place, keep_graph(place.source, place.node, lists)) for place in undone]
        flags = [each for each in call.source.simple_statements(call.scope) if _forces_gradient(call, each)]
        changes.append((call, statements.remove(call.source, flags)))
        yield candidate(
            f"keep the graph on {lines(undone)}",
            changes,
            f"the loss is meant to train through {listed(each.quote for each in cuts)}",
        )

    quoted = listed(each.quote for each in cuts)
    answer = f"Only {quoted}: the others are constants on purpose." if reading.escape else "All of them."
    question = f"Values lose their graph on {lines(every)}. Through which of them should the loss train?"
    return Option(finding, candidates, answer, question)


def _is_among(context: Context, escape: Stack, cuts: list[Place]) -> bool:
    return any(_Slice.is_at(context.code.place(escape[-1]), cut) for cut in cuts)


def _forces_gradient(call: Place, statement: cst.CSTNode) -> bool:
    """`loss.requires_grad = True`, which silences the error and fails once the loss has its graph back."""
    flags = {f"{name}.requires_grad" for name in names.reads(call.source, call.node)}
    return bool(names.binds(call.source, statement) & flags)


def _without_a_cut(context: Context) -> Option:
    call = context.code.place(context.fault.stack[-1])
    finding = Finding(
        kind="cut-graph",
        message="the loss does not depend on any tensor that requires a gradient",
        detail="Look for a `no_grad` block, frozen parameters, or an operation without a slope, such as `argmax`.",
        culprit=call.span,
        culprit_note="has nothing to go back through",
    )
    return Option(finding)
