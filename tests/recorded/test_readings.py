"""What the flow shows of a conflict, and which readings follow from it."""

import pytest

from autofix.flow.carrying import companions, stores_of
from autofix.flow.cuts import Prediction
from autofix.flow.routes import routes
from tests.recorded.runs import Replayed


def case_of(name):
    return Replayed(name).mend()[0].case


@pytest.mark.parametrize(
    ("name", "kind", "meanings", "has_default"),
    [
        ("bootstrapped-target", "crossing", ["constant-from-birth", "follows", "redrawn"], False),
        ("hoisted-beside-a-draw", "crossing", ["follows", "redrawn"], False),
        ("logits-shared-with-a-stepped-encoder", "shared", ["as-written", "new-weights"], True),
        ("state-returned-by-step", "crossing", ["constant", "restarts"], False),
        ("two-lists-never-cleared", "crossing", ["restarts"], False),
    ],
)
def test_readings(name, kind, meanings, has_default):
    conflict = case_of(name).conflict
    assert (conflict.kind, conflict.has_default) == (kind, has_default)
    assert [reading.meaning for reading in conflict.readings] == meanings


def test_a_route_follows_a_value_out_of_a_function_and_back_in():
    case = case_of("state-returned-by-step")
    found = [route for edge in case.conflict.frontier.edges for route in routes(case.context.flow, edge)]
    names = {tuple((use.span.line, use.name) for use in route if use.form == "name") for route in found}
    assert names == {((16, name), (21, name), (11, name)) for name in "hc"}


def test_the_store_is_the_variable_that_outlives_the_iteration():
    context, frontier = (case := case_of("state-returned-by-step")).context, case.conflict.frontier
    stores = stores_of(context.flow, frontier, context.failing_event)
    found = {(store.read.name, store.keeper.span.line, store.start.span.line) for store in stores}
    assert found == {("h", 21, 19), ("c", 21, 19)}


def test_a_list_that_no_loss_reads_is_no_companion():
    context, frontier = (case := case_of("two-lists-never-cleared")).context, case.conflict.frontier
    stores = stores_of(context.flow, frontier, context.failing_event)
    lists, counts = companions(context.flow, context.failing_event, stores)
    assert [store.read.name for store in (*stores, *lists, *counts)] == ["log_probs", "rewards"]


def test_a_site_that_its_own_iteration_trains_through_is_ruled_out():
    second = Replayed("window-sum-beside-a-state").mend()[1].case
    constant = second.conflict.readings[0]
    prediction = Prediction(second.context, constant.plan)
    (route, *_) = prediction.routes_to_close(second.conflict.frontier)
    assert [(use.form, prediction.is_needed(use)) for use in route] == [("call", True), ("name", True)]
