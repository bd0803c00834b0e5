"""The statements that must travel with a delayed step: clipping, schedulers, weight averages, evaluations."""

from __future__ import annotations

import itertools

import libcst as cst
from autofix_transforms.analysis import names, slices
from autofix_transforms.analysis.source import Statement

from autofix.repair.code import Place
from autofix.repair.context import Context

_ROLES = ("optimizer", "scheduler", "network", "part", "leaf")
_ONLY_LOGS = ("print", "item", "append", "float", "format", "len", "detach", "mean", "add_scalar", "info", "zero_grad")


def escort_choices(
    context: Context, optimizer: int, depth: int, step: Place, holder: Place, until: Place
) -> list[list[Statement]]:
    """Guesses at the step with its escorts, likeliest first. `holder` and `until` are statements of one block."""
    variables = context.variables(*_ROLES, depth=depth)
    own = {each.text for each in variables if each.optimizer == optimizer}
    others = {each.text for each in variables if each.optimizer not in (optimizer, None)} - own
    core = step.at(step.statement) if holder.calls("backward") else holder
    neighbours = [step.at(each) for each in step.source.siblings(core.node)]
    earlier = reversed([each for each in neighbours if each.precedes(core)])
    before = itertools.takewhile(lambda each: _is_action(each) and _mentions(each, own), earlier)
    preparing = [each for each in before if not each.calls("zero_grad")][::-1]
    outer = [step.at(each) for each in step.source.siblings(holder.node) if holder.precedes(step.at(each))]
    after = [each for each in dict.fromkeys([*neighbours, *outer]) if core.precedes(each) and each.precedes(until)]

    named = {each for each in after if _is_action(each) and _mentions(each, own) and not _mentions(each, others)}
    adjacent = set(itertools.takewhile(lambda each: _is_action(each) and not _mentions(each, others), after))
    switches = {each for each in after if _takes_a_switch(each)}
    bystanders = [each for each in _apart_from_losses(after, until) if each not in switches]
    # What looks at the network there must go on seeing its new weights, and a call of the user's own may look.
    readers = _with_followers({each for each in bystanders if _mentions(each, own)}, bystanders)
    callers = _with_followers(
        {each for each in bystanders if _is_opaque(each) and not _mentions(each, others)}, bystanders
    )
    choices = (
        (named | adjacent | callers) - switches,
        (named | adjacent) - switches,
        named - switches,
        named | adjacent,
    )
    travelling = (tuple(each for each in after if each in choice | readers) for choice in choices)
    return [[each.statement for each in (*preparing, core, *choice)] for choice in dict.fromkeys(travelling)]


def _mentions(statement: Place, group: set[str]) -> bool:
    return names.touches(names.reads(statement.source, statement.node), group)


def _is_action(statement: Place) -> bool:
    """Whether it is there for its effect on the weights or the optimizer, and computes nothing for later."""
    source = statement.source
    assignments = (each for each in source.simple_statements(statement.node) if isinstance(each, cst.Assign))
    computes = any(not names.mutates(source, each) and not _sets_data(each) for each in assignments)
    return not computes and not statement.calls("backward", "print", "requires_grad_")


def _sets_data(statement: cst.Assign) -> bool:
    return all(names.last_name(target) in ("data", "grad") for target in names.targets(statement))


def _takes_a_switch(statement: Place) -> bool:
    """`set_trainable(critic, False)` and `critic.eval()` prepare the next forward pass; they do not follow the step."""
    source = statement.source
    flags = any(
        names.dotted(arg.value) in ("True", "False") and not arg.keyword for arg in source.find(statement.node, cst.Arg)
    )
    freezes = any(name.endswith(".requires_grad") for name in names.binds(source, statement.node))
    return flags or freezes or bool(statement.calls("eval", "train", "requires_grad_"))


def _apart_from_losses(statements: list[Place], until: Place) -> list[Place]:
    """Those that neither run a backward call nor compute anything that one goes on to use."""
    running = [each for each in statements if each.calls("backward")] + [until]
    feeding = [until.at(each) for call in running for each in slices.feeding(until.source, call.node)]
    return [each for each in statements if each not in running and not any(map(each.holds, feeding))]


def _is_opaque(statement: Place) -> bool:
    return any(names.last_name(call.func) not in _ONLY_LOGS for call in statement.source.find(statement.node, cst.Call))


def _with_followers(chosen: set[Place], statements: list[Place]) -> set[Place]:
    """Add the statements that use their results."""
    found, results = set[Place](), set[str]()
    for statement in statements:
        if statement in chosen or _mentions(statement, results):
            found.add(statement)
            results |= names.binds(statement.source, statement.node)
    return found
