"""`masked-nan` and `nan-gradient`: a NaN or an infinity reaches a weight or the loss."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from autofix_transforms import edits
from autofix_transforms.mask import add_margin, conditions, mask_operand, operations, tensor_operands

from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.tally import Birth
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.scaling import stuck

_AT_ZERO = ("sqrt", "rsqrt", "log", "log2", "log10", "pow", "reciprocal")
_AT_ONE = ("acos", "asin", "atanh")
_NEAR = 1e-3
_MARGINS = ("1e-8", "1e-4")


def option(context: Context, reading: Reading) -> Option:
    if context.fault.reason == "stuck":
        return stuck(context)
    births = [birth for birth in context.births if birth.stack]
    if not births:
        return Option(_unborn(context))
    finding, place = _finding(context, births[0]), _place(context, births[0])
    if reading.meaning == "masked" or (births[0].is_masked and births[0].is_inherited):
        finding = replace(
            finding,
            kind="masked-nan",
            detail=f"{finding.detail} The loss leaves those elements out, but 0 times NaN is still NaN.",
            related=(
                *finding.related,
                *context.related("used", next(iter(births[0].mask_stacks), ()), "masks them too late"),
            ),
        )
    if reading.meaning == "masked":
        return Option(finding, lambda: _masked(context, births))
    question = f"May the operand of {place.quote} ({place.where}) come to that value?"
    if reading.meaning == "margin":
        return Option(finding, lambda: _with_margin(context, births), "Yes: keep it a small margin away.", question)
    return Option(finding, tuple, "No: correct what computes that operand.", question)


def _narrowed(context: Context, stack: Stack, *called: str) -> Place:
    """Before Python 3.11 a position is a whole statement."""
    place = context.place(stack).value
    found = [] if stack[-1].precise else operations(place.source, place.node, *called)
    return place.at(found[0]) if len(found) == 1 else place


def _place(context: Context, birth: Birth) -> Place:
    return _narrowed(context, birth.stack, birth.operation)


def _when(context: Context) -> str:
    fault, optimizer = context.fault, context.run.tally.optimizer(context.fault.optimizer)
    if fault in context.run.hints:
        return "The script then fails on it."
    if optimizer is None:
        return f"The loss is not finite from backward call {fault.backward + 1:,} on."
    name = context.optimizer_name(fault.optimizer)
    if fault.reason == "skipped":
        return f"The scaler skips every step of {name} after {optimizer.steps:,} updates, whatever its scale."
    return f"Update {optimizer.steps:,} of {name} puts it into the weights."


def _unborn(context: Context) -> Finding:
    place = context.place(context.fault.stack)
    detail = f"{_when(context)} A second run did not show which operation makes it."
    return Finding("nan-gradient", "the loss or its gradient is not finite", detail, place.span, "meets it here")


def _finding(context: Context, birth: Birth) -> Finding:
    place = _place(context, birth)
    value = "NaN" if math.isnan(birth.value) else "infinite"
    operands = listed(f"{operand:.3g}" for operand in birth.operands)
    where = f"In {birth.count:,} of {birth.total:,} elements" if birth.total > 1 else "There"
    given = f"{where}, `{birth.operation}` meets values such as {operands}." if operands else ""
    if birth.is_backward:
        message = f"the gradient of {place.quote} is {value}"
    elif birth.is_inherited:
        message = f"{place.quote} is given a NaN"
    else:
        message = f"{place.quote} {'puts in' if birth.is_given else 'makes'} a value that is {value}"
    is_overflow = any(1e15 < abs(operand) < math.inf for operand in birth.operands)
    return Finding(
        kind="nan-gradient",
        message=message,
        detail=" ".join(filter(None, (given, _when(context)))),
        culprit=place.span,
        culprit_note="it starts here",
        related=context.related(
            "fails" if context.fault in context.run.hints else "used", context.fault.stack, "it arrives here"
        ),
        advice="Training has diverged. Lower the learning rate, clip the gradients or normalise the data."
        * is_overflow,
    )


def _operands(context: Context, birth: Birth) -> list[Place]:
    place = _place(context, birth)
    return list(map(place.at, tensor_operands(place.source, place.node)))


def _masked(context: Context, births: list[Birth]) -> Iterator[Candidate]:
    assumes = "the masked elements are meant to have no part in training"
    for changes in zip(*(_masks(context, birth) for birth in births), strict=False):
        yield candidate(f"mask the operand too, on {lines(place for place, _ in changes)}", changes, assumes)


def _masks(context: Context, birth: Birth) -> Iterator[Change]:
    operands = _operands(context, birth)[:: -1 if birth.operation == "div" else 1][:2]
    for operand in operands if birth.is_inherited else ():
        yield operand, edits.append(operand.source, operand.node, ".nan_to_num()")
    selections = (_narrowed(context, stack, "where", "masked_fill") for stack in birth.mask_stacks if stack)
    kept = [condition for each in selections for condition in conditions(each.source, each.node)]
    for condition, operand in itertools.product(kept, operands):
        filler = "0.0" if birth.operation in (*_AT_ONE, "exp", "expm1") else "1.0"
        yield operand, mask_operand(operand.source, operand.node, condition, filler)


def _with_margin(context: Context, births: list[Birth]) -> Iterator[Candidate]:
    for margin in _MARGINS:
        if changes := [change for birth in births if (change := _margin(context, birth, margin))]:
            title = f"keep the operand on {lines(place for place, _ in changes)} in range"
            yield candidate(title, changes, "a margin of this size does no harm")


def _margin(context: Context, birth: Birth, margin: str) -> Change | None:
    """Only for a value at the edge of the operation's domain: one far outside it is a fault of its own."""
    operands = _operands(context, birth)
    if not operands or not birth.operands or birth.is_inherited:
        return None
    first, last = operands[0], operands[-1]
    if birth.operation in _AT_ZERO and abs(birth.operands[0]) < _NEAR:
        return first, edits.append(first.source, first.node, f".clamp(min={margin})")
    if birth.operation in _AT_ONE and abs(abs(birth.operands[0]) - 1) < _NEAR:
        margin = margin.replace("e-8", "e-6")  # single precision has no number closer to 1
        return first, edits.append(first.source, first.node, f".clamp(-1 + {margin}, 1 - {margin})")
    if birth.operation in ("div", "true_divide") and birth.operands[-1] == 0:
        return last, add_margin(last.source, last.node, margin)
    return None
