"""Detaches a value at one of the expressions that it passes through on its way to a loss."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from autofix_transforms.analysis import forms, names
from autofix_transforms.cut import detach_after, detach_value

from autofix.flow.cuts import Prediction
from autofix.flow.frontier import Frontier
from autofix.flow.routes import Route
from autofix.model.edit import Candidate
from autofix.model.flow import Event, Shape, Use
from autofix.model.graph import Edge, fork_depth
from autofix.model.plan import Plan
from autofix.model.wording import listed
from autofix.repair.code import Change, Place, candidate, lines
from autofix.repair.context import Context
from autofix.repair.holders import shapes

Stage = Literal["made", "stored", "used"]
_MOST_CHOICES = 5


@dataclass(frozen=True)
class Site:
    place: Place
    shape: Shape
    variable: str = ""
    """Where the statement unpacks its result: the variable, which is then detached behind it."""
    stage: Stage = field(default="used", compare=False)
    depth: int = field(default=0, compare=False)

    def change(self, style: str) -> Change:
        place = self.place
        if self.variable:
            return place, detach_after(place.source, place.statement, {self.variable: self.shape}, style)
        return place, detach_value(place.source, place.node, style, self.shape)

    @property
    def subject(self) -> str:
        is_whole = self.place.node is forms.value_of(self.place.statement) and self.stage == "made"
        return f"`{self.variable}`" if self.variable else self.place.subject if is_whole else self.place.quote


def cut(context: Context, frontier: Frontier, plan: Plan, stages: Sequence[Stage], assumes: str) -> Iterator[Candidate]:
    """Edits that close the edges which the plan closes, and none that a step needs. `stages` are the best first."""
    prediction = Prediction(context, plan)
    near, far = (
        sites_along(context, prediction.routes_to_close(frontier, out), prediction.is_needed) for out in (False, True)
    )
    choices = [*_choices(near or [_from_the_graph(context, frontier, edge) for edge in frontier.edges], stages)]
    choices += [choice for choice in _choices(far, stages) if choice not in choices]
    for choice in sorted(choices, key=len)[:_MOST_CHOICES]:
        yield _detaching(context, choice, assumes)


def sites_along(context: Context, found: Sequence[Route], is_needed: Callable[[Use], bool]) -> list[list[Site]]:
    """For each different route, the sites that can close it."""
    verdicts: dict[object, bool] = {}

    def is_free(use: Use) -> bool:
        if use.span not in verdicts:
            verdicts[use.span] = not is_needed(use)
        return verdicts[use.span]

    distinct = {tuple(use.span for use in route): route for route in found}
    return [list(_sites(context, route, is_free)) for route in distinct.values()]


def cut_at(context: Context, ways: list[list[Site]], stages: Sequence[Stage], assumes: str) -> Iterator[Candidate]:
    return (_detaching(context, choice, assumes) for choice in _choices(ways, stages))


def cut_written(context: Context, keepers: Sequence[Event], assumes: str) -> Iterator[Candidate]:
    """At the values that are written into parts of a tensor. A cut where it is read would let its history grow."""
    sites = []
    for keeper in keepers:
        place = context.place_of(keeper)
        if not (keeper.writes and forms.is_assignment(place.node) and not keeper.binds):
            return
        values = [use for use in keeper.uses if context.place_of(use).node is place.value.node and use.value.nodes]
        if not values:
            return
        sites.append(Site(place.value, (), stage="stored"))
    if sites:
        yield _detaching(context, list(dict.fromkeys(sites)), assumes)


def _detaching(context: Context, sites: list[Site], assumes: str) -> Candidate:
    title = f"detach {listed(site.subject for site in sites)} where it is {sites[0].stage}"
    changes = [site.change(context.style) for site in sites]
    return candidate(f"{title}, on {lines(site.place for site in sites)}", changes, assumes)


def _choices(ways: list[list[Site]], stages: Sequence[Stage]) -> Iterator[list[Site]]:
    """Each has a site from every way, and as few as it can."""

    def rank(site: Site) -> tuple[int, int, int]:
        return stages.index(site.stage), site.depth, len(site.shape)

    direction = -1 if stages[0] == "used" else 1
    ways = [sorted((site for site in way[::direction] if site.stage in stages), key=rank) for way in ways]
    for _ in range(_MOST_CHOICES if ways and all(ways) else 0):
        chosen, open_ways = list[Site](), ways
        while open_ways:
            site = max(open_ways[0], key=lambda site: sum(site in way for way in open_ways))
            chosen.append(site)
            open_ways = [way for way in open_ways if site not in way]
        yield chosen
        if all(len(way) == 1 for way in ways):
            return
        ways = [[site for site in way if site not in chosen] or way for way in ways]


def _sites(context: Context, route: Route, is_free: Callable[[Use], bool]) -> Iterator[Site]:
    made, used = route[0].event.ancestry, route[-1].event.ancestry
    for previous, use in zip([None, *route], route, strict=False):
        event, shape = use.event, _steady_shape(context, use)
        if previous and _unpacks(context, previous, use) and use.value.shape is not None and is_free(use):
            stage: Stage = "made" if previous.event in made else "stored"
            if all(is_free(other) for other in _readers(context, use)):
                variable = context.place_of(use).text
                yield Site(
                    context.place_of(previous.event), use.value.shape, variable, stage, len(previous.event.stack)
                )
        if shape is not None and use.form != "target" and use.value.identity not in event.changes and is_free(use):
            is_keeping = bool(event.binds or event.stores or event.changes) and not event.made
            stage = "made" if event in made and event not in used else "used" if event in used else "stored"
            yield Site(
                context.place_of(use),
                shape,
                "",
                "stored" if is_keeping and event not in made else stage,
                len(event.stack),
            )


def _steady_shape(context: Context, use: Use) -> Shape | None:
    """None if the expression is at times something that the same edit cannot detach, such as a first state of None."""
    values = (other.value for other in context.flow.repeats(use))
    found = {value.shape for value in values if value.kind != "container" or value.length}
    shape = found.pop() if len(found) == 1 else None
    is_spelled_twice = shape and shape[0] == "namedtuple" and use.form not in ("name", "attribute", "member")
    return None if is_spelled_twice or (shape and "deque" in shape) else shape


def _unpacks(context: Context, previous: Use, use: Use) -> bool:
    if use.source is not previous.event or previous.value.identity == use.value.identity:
        return False
    statement = context.place_of(previous.event)
    return forms.is_assignment(statement.node) and context.place_of(use).text in statement.assigned


def _readers(context: Context, use: Use) -> list[Use]:
    assert use.source is not None
    binding = set(context.flow.executions(use.source))
    return [other for other in context.flow.uses if other.source in binding and other.name == use.name]


def _from_the_graph(context: Context, frontier: Frontier, edge: Edge) -> list[Site]:
    """Without taps there are only the two ends: the calls that made it, and its holders' names where it is read."""
    used, made = (node.stack for node in edge)
    if not (used and made):
        return []
    held, first, found = shapes(frontier.holders()), fork_depth(used, made), list[Site]()
    for depth, place in enumerate(map(context.code.place, made[first:]), first):
        site = Site(place.value, (), "", "made", depth)
        own = [name for name in place.assigned if name in held]
        if len(names.targets(place.statement)) > 1:
            found += [replace(site, shape=held[name], variable=name) for name in own]
        elif forms.is_expression(site.place.node):
            found.append(replace(site, shape=held[own[0]] if own else ()))
    for depth, place in enumerate(map(context.code.place, used[first:]), first):
        found += [Site(load, held[load.text], "", "used", depth) for load in place.loads() if load.text in held]
    return found
