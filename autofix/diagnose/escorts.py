"""The statements that belong to a step and must travel with it: clipping, schedulers, scalers, weight averages."""

from __future__ import annotations

import itertools

import libcst as cst
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Statement

from autofix.diagnose.code import Place
from autofix.diagnose.evidence import Evidence

_ROLES = ("optimizer", "scheduler", "network", "part", "leaf")


def escort_choices(
    evidence: Evidence, optimizer: int, depth: int, step: Place, holder: Place, until: Place
) -> list[list[Statement]]:
    """Guesses at the step with its escorts, likeliest first. `holder` and `until` are statements of one block."""
    source = step.source
    variables = evidence.variables(*_ROLES, depth=depth)
    own = {each.text for each in variables if each.optimizer == optimizer}
    others = {each.text for each in variables if each.optimizer not in (optimizer, None)} - own

    def mentions(statement: Statement, group: set[str]) -> bool:
        return names.touches(names.reads(source, statement), group)

    def is_action(statement: Statement) -> bool:
        """Whether it is there for its effect on the weights or the optimizer, and computes nothing for later."""
        simple = source.simple_statements(statement)
        computes = any(
            isinstance(each, cst.Assign) and not names.mutates(source, each) and not _sets_data(each) for each in simple
        )
        return not computes and not step.at(statement).calls("backward", "print", "requires_grad_")

    core = step.statement if holder.calls("backward") else holder.statement
    siblings = source.siblings(core)
    place = siblings.index(core)
    before = list(itertools.takewhile(lambda each: is_action(each) and mentions(each, own), reversed(siblings[:place])))
    before = [each for each in reversed(before) if not step.at(each).calls("zero_grad")]
    after = [each for each in siblings[place + 1 :] if step.at(each).precedes(until)]
    if core is not holder.node:
        after += [
            each
            for each in source.siblings(holder.node)
            if holder.precedes(step.at(each)) and step.at(each).precedes(until)
        ]
    named = [each for each in after if is_action(each) and mentions(each, own) and not mentions(each, others)]
    adjacent = list(itertools.takewhile(lambda each: is_action(each) and not mentions(each, others), after))
    plain = [each for each in after if each in named + adjacent and not _takes_a_switch(step.at(each))]
    choices: tuple[list[Statement], ...] = (
        plain,
        [each for each in plain if each in named],
        [each for each in after if each in named + adjacent],
        [],
    )
    return [list(each) for each in dict.fromkeys((*before, core, *choice) for choice in choices)]


def _sets_data(statement: cst.Assign) -> bool:
    return all(names.last_name(target) in ("data", "grad") for target in names.targets(statement))


def _takes_a_switch(place: Place) -> bool:
    """`set_trainable(critic, False)` and `critic.eval()` prepare the next forward pass; they do not follow the step."""
    flags = any(
        names.dotted(arg.value) in ("True", "False") and not arg.keyword
        for arg in place.source.find(place.node, cst.Arg)
    )
    return flags or bool(place.calls("eval", "train"))
