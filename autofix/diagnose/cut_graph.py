"""`cut-graph`: a term of the loss has been through `.item()`, `.data` or `torch.tensor`."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst
from autofix_transforms import statements
from autofix_transforms.analysis import names, slices
from autofix_transforms.keep_graph import cut_operand, keep_graph

from autofix.diagnose.code import Change, Place, candidate, lines
from autofix.diagnose.evidence import Evidence
from autofix.records.diagnosis import Candidate, Diagnosis, Standard
from autofix.records.graph import Stack
from autofix.records.report import Finding

_CRITERION = re.compile(r"(mse|l1|huber|nll)_loss|cross_entropy|^(criterion|loss_fn|mse)$")


class _Slice:
    """Follows a loss back through the source. These calls make no node, so the graph cannot show them."""

    def __init__(self, evidence: Evidence) -> None:
        self._code, self._escapes = evidence.code, evidence.survey.escapes
        self._live = {each.text for each in evidence.variables("tensor")}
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
        through = [each for each in below if self._is_at(self._code.place(each[len(callers)]), place)]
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
        # Where the prediction or the numerator is cut, a cut target or divisor is a constant on purpose.
        main = _trained_side(node)
        found = (
            [True]
            if main and self.follow(place.at(main), callers)
            else [self.follow(place.at(each), callers) for each in parts]
        )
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
    def _is_at(escape: Place, place: Place) -> bool:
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


def _trained_side(node: cst.CSTNode) -> cst.CSTNode | None:
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Divide):
        return node.left
    is_criterion = isinstance(node, cst.Call) and len(node.args) == 2 and _CRITERION.search(names.last_name(node.func))
    return node.args[0] if isinstance(node, cst.Call) and is_criterion else None


def diagnose(evidence: Evidence) -> Diagnosis:
    return find(evidence, evidence.fault.stack) or _without_a_cut(evidence)


def find(evidence: Evidence, backward: Stack, detaches_count: bool = True) -> Diagnosis | None:
    call = evidence.code.place(backward[-1])
    found = _Slice(evidence)
    found.follow(call, backward[:-1])
    # Beside another cut, a `.detach()` is a constant on purpose, as a target is.
    cuts = [
        each for each in found.first_cuts if names.last_name(getattr(each.node, "func", None)) != "detach"
    ] or found.first_cuts
    if not cuts or (cuts is found.first_cuts and not detaches_count):
        return None
    finding = Finding(
        kind="cut-graph",
        message=f"{cuts[0].quote} keeps the value of a loss term but drops its graph",
        detail="From there on it is a plain number, so no gradient can reach the parameters behind it.",
        culprit=cuts[0].span,
        culprit_note="the graph ends here",
        related=evidence.related("fails", backward, "has nothing to go back through"),
    )

    def candidates() -> Iterator[Candidate]:
        if len(cuts) > 1 and cuts is found.first_cuts:  # which of several is the mistake cannot be told
            return
        lists = {each.text for each in evidence.variables("list")}
        undone = [*cuts, *found.rewraps]
        changes: list[Change] = [(place, keep_graph(place.source, place.node, lists)) for place in undone]
        flags = [each for each in call.source.simple_statements(call.scope) if _forces_gradient(call, each)]
        changes.append((call, statements.remove(call.source, flags)))
        yield candidate(f"keep the graph on {lines(undone)}", changes, "every term that was cut is meant to be trained")

    return Diagnosis(
        finding, Standard(evidence.plan, "open", since=-1 if evidence.fault.symptom == "dead" else None), candidates
    )


def _forces_gradient(call: Place, statement: cst.CSTNode) -> bool:
    """`loss.requires_grad = True`, which silences the error and fails once the loss has its graph back."""
    flags = {f"{name}.requires_grad" for name in names.reads(call.source, call.node)}
    return bool(names.binds(call.source, statement) & flags)


def _without_a_cut(evidence: Evidence) -> Diagnosis:
    call = evidence.code.place(evidence.fault.stack[-1])
    finding = Finding(
        kind="cut-graph",
        message="the loss does not depend on any tensor that requires a gradient",
        detail="Look for a `no_grad` block, frozen parameters, or an operation without a slope, such as `argmax`.",
        culprit=call.span,
        culprit_note="has nothing to go back through",
    )
    return Diagnosis(finding, Standard(evidence.plan, "open"))
