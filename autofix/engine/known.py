"""Cuts a finding down to what the only run of a real job has shown."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from autofix.flow.frontier import troubled_nodes
from autofix.model.graph import Stack, spell
from autofix.model.report import Finding, Related, Span
from autofix.model.run import Fault, Run
from autofix.model.wording import listed

_RUN_AGAIN = "Run the script under `autofix propose`, which repeats it and follows every value."


def as_known(finding: Finding, run: Run, vague: Collection[Stack]) -> Finding:
    fault = run.fault
    if fault is None or not fault.stack:
        return finding
    if fault.symptom == "not-finite":
        return _of_nan(finding, run, fault)
    if finding.kind == "cut-graph" and fault.symptom == "no-graph":
        return _unplaced(finding, fault, "the loss has no graph", "One run does not show where it is cut.")
    if finding.kind == "ddp-unused":
        return _unplaced(finding, fault, finding.message, "One run does not show which parameter it is.")
    is_vague = any(stack and _overlap(stack[-1].span, finding.culprit) for stack in vague)
    is_written_there = run.write and run.write.writer and _overlap(run.write.writer[-1].span, finding.culprit)
    if finding.kind == "unknown" or (is_vague and not is_written_there):
        return _of_unknown_cause(finding, run, fault)
    return _at_list_entry(finding, fault) if finding.kind == "carried-state" else finding


def _at_list_entry(finding: Finding, fault: Fault) -> Finding:
    """The statement that puts a value into a list was not seen, and the one that makes the value was."""
    previous = fault.call.previous if fault.call else -1
    old = {node for _, node in fault.graph.edges_into(lambda node: not node.is_leaf and node.time <= previous)}
    for variable in fault.graph.variables:
        places = [place for place, (kind, _) in enumerate(variable.path) if kind in ("list", "deque")]
        if places and variable.node in old and variable.stack:
            name = f"`{spell(variable.path[: places[0]])}`"
            if name in finding.message:
                return replace(finding, culprit=variable.stack[-1].span, culprit_note=f"made here, and kept in {name}")
    return finding


def _overlap(one: Span, other: Span) -> bool:
    return one.file == other.file and one.line <= other.end_line and other.line <= one.end_line


def _unplaced(finding: Finding, fault: Fault, message: str, detail: str, *related: Related) -> Finding:
    return Finding(finding.kind, message, detail, fault.stack[-1].span, "fails here", related, advice=_RUN_AGAIN)


def _of_nan(finding: Finding, run: Run, fault: Fault) -> Finding:
    when = f"A weight is NaN by backward call {run.backward_count + 1:,}."
    if finding.culprit_note != "it starts here":
        unplaced = _unplaced(finding, fault, "a weight has turned NaN", f"{when} One run does not show where it began.")
        return replace(unplaced, culprit_note="it arrives here")
    met = "".join(f"There, `{birth.operation}` meets {value:.3g}. " for birth in run.births for value in birth.operands)
    return replace(finding, detail=met + when)


def _of_unknown_cause(finding: Finding, run: Run, fault: Fault) -> Finding:
    unknown = replace(finding, kind="unknown")
    failed = next((node for node in fault.graph.nodes if node.failed), None)
    if failed is None:
        error = fault.message.split(". ")[0].split(": [")[0]
        return _unplaced(unknown, fault, f"autograd objects: {error}", "One run does not show the cause.")
    leading = fault.graph.above(troubled_nodes(fault))
    holders = sorted({f"`{each.text}`" for each in fault.graph.variables if each.node in leading}, key=len)[:3]
    held = f" {listed(holders)} {'is' if len(holders) == 1 else 'are'} computed through it." if holders else ""
    made = [Related("saved", failed.stack[-1].span, "that operation is made here")] if failed.stack else []
    if fault.symptom == "freed":
        message = f"an earlier backward call has freed an operation ({failed.name}) that this one needs"
        return _unplaced(unknown, fault, message, f"The line that carries it over was not seen.{held}", *made)
    message = f"a tensor that an operation ({failed.name}) saved for the backward pass has been overwritten"
    if run.write and run.write.writer:
        made.append(Related("changed", run.write.writer[-1].span, "overwrites it"))
        return _unplaced(unknown, fault, message, f"The line that keeps it in use was not seen.{held}", *made)
    return _unplaced(unknown, fault, message, f"The line that overwrites it was not seen.{held}", *made)
