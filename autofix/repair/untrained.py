"""Parameters that get gradients and that no optimizer holds: left out, unregistered or put in later."""

from __future__ import annotations

from collections.abc import Iterator

from autofix_transforms import edits
from autofix_transforms.analysis import forms, names
from autofix_transforms.build_optimizer_later import build_optimizer_later
from autofix_transforms.register import add_parameters, convert_inside, given_parameters, wrap_in

from autofix.flow.census import held_by
from autofix.model.edit import Candidate, Option
from autofix.model.graph import Stack, lines_of, spell
from autofix.model.reading import Reading
from autofix.model.report import Finding
from autofix.model.tally import Name
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.points import beside, maker_of, trains_between

_NEVER_MOVES = "Gradients reach it in every update, and it keeps its first values."


def _built(context: Context) -> Stack:
    """Nothing, for an update by hand."""
    optimizer = context.run.tally.optimizer(context.fault.optimizer)
    return optimizer.stack if optimizer else ()


def unstepped(context: Context, reading: Reading) -> Option:
    weights, built = context.fault.weights, _built(context)
    subject, name = context.weight_names(weights), context.optimizer_name(context.fault.optimizer)
    # If no module holds it, the optimizer's line may be blameless.
    is_layer = bool(built) and bool(weights[0].module or not weights[0].stack)
    finding = Finding(
        kind="unstepped-parameter",
        message=f"no optimizer holds {subject}",
        detail=_NEVER_MOVES,
        culprit=context.place(built if is_layer else weights[0].stack).span,
        culprit_note="is built without it" if is_layer else "makes it",
        related=context.related(
            "made", *((weights[0].stack, "makes it") if is_layer else (built, "is built without it"))
        ),
    )

    def candidates() -> Iterator[Candidate]:
        assumes = f"{subject} is meant to be trained by {name}"
        made = [context.place(weight.stack) for weight in weights if weight.stack and not weight.module]
        yield candidate(
            f"convert inside the parameter on {lines(made)}",
            [(each, convert_inside(each.source, each.node)) for each in made],
            assumes,
        )
        yield from _added(context, assumes)
        yield from _built_later(context, assumes)

    question = f"Should {subject} be trained?"
    if reading.meaning == "meant":
        return context.as_meant(finding, "No: it is fixed on purpose.", question)
    return Option(finding, candidates, f"Yes, by {name}.", question)


def _added(context: Context, assumes: str) -> Iterator[Candidate]:
    tally, built = context.run.tally, _built(context)
    missing = {weight.serial for weight in context.fault.weights}
    held = {weight.serial for weight in held_by(tally, context.fault.optimizer)}
    others = {weight.serial for weight in tally.weights if weight.places or weight.reached} - missing
    for depth in reversed(range(len(built))):
        call = context.code.place(built[depth]).value
        given = given_parameters(call.node)
        known = [
            name for name in context.survey.names if (name.optimizer, name.depth) == (context.fault.optimizer, depth)
        ]
        if given is None:
            continue
        is_plain = forms.is_call(given) and names.last_name(given.func) == "parameters"
        for whole in [name for name in known if missing | held == name.serials & (missing | others)][: int(is_plain)]:
            yield candidate(
                f"train all of `{spell(whole.path)}`",
                [(call, edits.replace(call.source, given, _spelled(whole)))],
                assumes,
            )
        if cover := _cover([name for name in known if name.serials.isdisjoint(others)], missing):
            title = f"add {listed(f'`{spell(name.path)}`' for name in cover)} to the optimizer on {call.where}"
            yield candidate(title, [(call, add_parameters(call.source, given, list(map(_spelled, cover))))], assumes)


def _spelled(name: Name) -> str:
    return spell(name.path) + ".parameters()" * name.is_module


def _cover(known: list[Name], missing: set[int]) -> list[Name]:
    """The fewest names that give them all."""
    cover, left = [], set(missing)
    for name in sorted(known, key=lambda name: (-len(name.serials & missing), len(name.path))):
        if name.serials & left and not name.serials & (missing - left):
            cover.append(name)
            left -= name.serials
    return [] if left else sorted(cover, key=lambda name: min(name.serials))


def _order(context: Context) -> tuple[Place, Place] | None:
    """The statement that builds the optimizer, and the later one of its block that makes the last parameter."""
    made = max(context.fault.weights, key=lambda weight: weight.serial).stack
    found = beside(context, _built(context), made) if made and _built(context) else None
    return found[1:] if found else None


def _built_later(context: Context, assumes: str) -> Iterator[Candidate]:
    order = _order(context)
    if order and not trains_between(context, *order):
        building, making = order
        moved: Change = building, build_optimizer_later(building.source, building.statement, making.statement)
        yield candidate(f"build the optimizer after {making.where}", [moved], assumes)


def replaced(context: Context, reading: Reading) -> Option:
    weights, built = context.fault.weights, _built(context)
    subject, name = context.weight_names(weights), context.optimizer_name(context.fault.optimizer)
    making = maker_of(context, weights[-1].stack, built) if weights[-1].stack else context.place(built)
    finding = Finding(
        kind="replaced-parameter",
        message=f"{name} is built before the model gets {subject}",
        detail="The optimizer still holds the parameters from before, so the new ones keep their first values.",
        culprit=making.span,
        culprit_note="makes new parameters",
        related=context.related("made", built, "holds the old ones"),
        advice="Change a parameter in place, under `torch.no_grad()`, or build the optimizer again afterwards.",
    )
    return Option(finding, lambda: _built_later(context, "the optimizer is meant for the model that the loop trains"))


def unregistered(context: Context, reading: Reading) -> Option:
    weights = context.fault.weights
    first, values = weights[0], _stored(context)
    holder = ("Module" if first.module else "Parameter") + ("Dict" if first.container == "dict" else "List")
    holder = "Parameter" if first.container == "attribute" else holder
    culprit = values[0] if values else context.place(first.stack)
    what = "tensor" if first.container == "attribute" else first.container
    finding = Finding(
        kind="unregistered-parameter",
        message=f"`{first.attribute}` is a plain {what}, so its module's `parameters()` leaves it out",
        detail=f"No optimizer holds it. {_NEVER_MOVES}",
        culprit=culprit.span,
        culprit_note=f"is no `nn.{holder}`",
        related=context.related("made", _built(context), "is built without it"),
    )

    def candidates() -> Iterator[Candidate]:
        assumes = f"`{first.attribute}` is meant to be trained with the rest of its module"
        changes = [(value, wrap_in(value.source, value.node, holder)) for value in values]
        yield candidate(f"make `{first.attribute}` an `nn.{holder}`", changes, assumes)

    return Option(finding, candidates)


def _stored(context: Context) -> list[Place]:
    """The expressions whose value a module was given under that name."""
    weights = context.fault.weights
    kind = "tensor" if weights[0].container == "attribute" else "container"
    storing = [event for event in context.flow.events if any(name == weights[0].attribute for _, name in event.stores)]
    uses = [use for event in storing for use in event.uses if not use.around and use.value.kind == kind]
    stacks = {lines_of(weight.stack) for weight in weights}
    own = [
        use
        for use in uses
        if any(stack[: len(use.event.stack) - 1] == lines_of(use.event.stack[:-1]) for stack in stacks)
    ]
    return list(dict.fromkeys(map(context.place_of, own or uses)))
