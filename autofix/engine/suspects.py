"""Every fault that a run shows, gravest first. Where it only shows a sign, a further run must bear that out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from autofix.flow import signs
from autofix.flow.evidence import Evidence
from autofix.flow.idle_layers import doubled_twin, dropped_result
from autofix.flow.losing import missing_gradient
from autofix.flow.silent_cuts import silent_ends
from autofix.judge import compare
from autofix.judge.noise import WIDEST_STEADY_NOISE
from autofix.model.plan import Plan
from autofix.model.run import Fault, Run
from autofix.model.tally import Tally
from autofix.readings import unseen_faults

Rerun = Callable[[Plan], Run]

_EFFECTS = ("not-finite", "kept")
_CUTS = ("starved", "constant-term", "sampled", "constant-derivative")


def faults_of(
    run: Run,
    rerun: Rerun,
    settled: Collection[object] = (),
    is_repaired: bool = False,
    unsettled: Callable[[Fault], None] = lambda fault: None,
) -> Iterator[tuple[Run, Fault]]:
    """Each with the run that shows it. `settled` holds the conflicts that have been decided, and their optimizers.

    `unsettled` is told of each sign for which the further run showed nothing either way.
    """
    for fault in suspects_of(run, settled, is_repaired):
        evidence = Evidence(run, fault, rerun)
        if _is_borne_out(evidence):
            yield run, fault if fault in run.faults else _with_graph(fault, rerun)
        elif fault.symptom in _CUTS and fault.backward not in evidence.tapped.graphs:
            unsettled(fault)
    hiding = None if run.is_exposed or run.ending == "crashed" else run.tally.hiding
    if hiding is not None and (found := _hidden_write(hiding, rerun)):
        yield found


def suspects_of(run: Run, settled: Collection[object] = (), is_repaired: bool = False) -> Iterator[Fault]:
    """A fault that may cause others comes before them."""
    raised = run.faults_by_gravity
    yield from (fault for fault in raised if fault.symptom not in (*_EFFECTS, "unzeroed"))
    # Another error cuts the counts short, and is what the user needs to hear of first.
    counted = replace(run, tally=Tally()) if run.ending == "crashed" else run
    in_ledger = list(signs.in_the_ledger(counted))
    # A step that names the wrong optimizer makes that one use its gradients twice.
    yield from (sign for sign in in_ledger if sign.symptom == "no-step")
    yield from (fault for fault in raised if fault.symptom == "unzeroed")
    yield from (sign for sign in in_ledger if sign.symptom != "no-step")
    yield from (fault for fault in raised if fault.symptom in _EFFECTS)
    yield from run.hints
    yield from unseen_faults(run, settled, is_repaired)
    # Those repairs have said already which values are constants.
    decided = _CUTS if any(kind in settled for kind in ("crossing", "shared", "numpy", "no-graph")) else ()
    rest = (*signs.in_the_census(counted), *signs.in_the_losses(counted))
    yield from (sign for sign in rest if sign.symptom not in decided)


def _is_borne_out(evidence: Evidence) -> bool:
    fault = evidence.fault
    if fault.symptom in _CUTS:
        flow = evidence.tapped
        is_idle = fault.weights and (dropped_result(flow) or doubled_twin(flow, evidence.run, fault))
        return bool(is_idle or silent_ends(flow, evidence.run, fault))
    if fault.symptom == "slope":
        return bool(evidence.wrong_slopes)
    if fault.symptom == "none-grad":
        return missing_gradient(evidence.tapped, fault.stack, evidence.now) is not None
    return fault not in evidence.run.hints or bool(evidence.births)


def _with_graph(fault: Fault, rerun: Rerun) -> Fault:
    """The graph comes with the names of the optimizers and the parameters."""
    if fault.call is None or fault.graph.nodes:
        return fault
    shown = rerun(Plan(measure=True, fault=fault.backward, reach=0, snapshots=(fault.backward,)))
    return replace(fault, graph=shown.graphs.get(fault.backward, fault.graph))


def _hidden_write(call: int, rerun: Rerun) -> tuple[Run, Fault] | None:
    """Autograd objects once it can see the write. That matters only if the write changes an update."""
    plan = Plan(measure=True, fault=call, reach=0)
    exposed = rerun(replace(plan, exposed=True))
    if exposed.fault is None or exposed.fault.symptom != "overwritten":
        return None
    meant, plain = rerun(replace(plan, exposed=True, lenient=True)), rerun(plan)
    if not _differ(meant, plain, call):
        return None
    # A script that does not repeat itself exactly must differ by more than that.
    is_noisy = _differ(plain, rerun(replace(plan, reach=1)), call)
    return (exposed, exposed.fault) if _differ(meant, plain, call, WIDEST_STEADY_NOISE * is_noisy) else None


def _differ(ours: Run, theirs: Run, call: int, noise: float = 0.0) -> bool:
    difference = compare(ours, theirs, call, noise=noise, states=False).difference
    return difference is not None and difference.what == "gradient"
