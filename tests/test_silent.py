"""What the reports of silent faults say, and when they stay quiet."""

import math

import pytest

from autofix.model.report import FileChange
from tests.cases import CORPUS, Bench, Shape
from tests.test_engine import HEAD


def shape(name):
    return Shape(CORPUS / "shapes" / f"{name}.py").broken


def loop(body, steps="range(8)"):
    return HEAD + f"for step in {steps}:\n" + "".join(f"    {line}\n" for line in body.split("; "))


@pytest.fixture
def with_options(tmp_path):
    benches = []

    def start(text, **options):
        benches.append(Bench(tmp_path, **options))
        return benches[-1].write(text)

    yield start
    for bench in benches:
        bench.close()


@pytest.mark.parametrize(
    ("name", "kind", "blamed", "said"),
    [
        ("code-chosen-by-argmax", "cut-graph", "argmax(1)", "to `net.body`"),
        ("rounded-features", "cut-graph", ".round()", "`net.body` is always zero"),
        ("layer-whose-result-is-dropped", "cut-graph", "second =", "no gradient reaches `net.middle`"),
        ("one-of-two-heads-called-twice", "cut-graph", "width = self.mean", "computed from `net.width`"),
        ("parameter-made-anew-in-each-step", "replaced-parameter", "nn.Parameter(", "`net.0.weight`"),
        ("picture-bound-anew-in-each-step", "dead-optimizer", "x = x.detach()", "still holds the old one"),
        ("backward-that-lacks-a-factor", "wrong-backward", "def backward", "`Cube`"),
        ("block-called-in-place-of-the-next", "cut-graph", "self.first(once)", "computed from `net.second`"),
        ("second-loss-without-a-backward-call", "dead-optimizer", "    opt.step()", "no backward call has ever"),
        ("gain-bound-anew-beside-a-network", "cut-graph", "gain.detach()", "to `gain`"),
        ("optimizer-kept-for-a-second-model", "dead-optimizer", "opt = ", "The model is replaced"),
        ("crash-on-a-nan", "nan-gradient", ".sqrt()", "`sqrt` meets values such as -"),
    ],
)
def test_a_fault_without_a_repair_names_its_cause(name, kind, blamed, said, bench):
    text = shape(name)
    (finding,) = bench.write(text).propose().findings
    assert finding.kind == kind
    assert blamed in text.splitlines()[finding.culprit.line - 1]
    assert said in f"{finding.message} {finding.detail}"


def test_a_late_nan_has_its_update_and_its_operand(bench):
    body = "y = net(torch.ones(1, 3)); opt.zero_grad(); (y * (step != 99)).abs().sqrt().backward(); opt.step()"
    (finding,) = bench.write(loop(body, "range(120)")).propose().findings
    assert "`sqrt` meets values such as 0. Update 100 of `opt`" in finding.detail


def test_a_mask_of_infinities_is_not_blamed_for_the_nan_that_is_made_from_it(bench):
    body = "y = net(torch.ones(2, 3)).masked_fill(torch.tensor(step > 2), -torch.inf); p = y.softmax(0)"
    text = loop(body + "; opt.zero_grad(); (p * net[2].bias).sum().backward(); opt.step()")
    (finding,) = bench.write(text).propose().findings
    assert finding.message == "`y.softmax(0)` makes a value that is NaN"


def test_a_scaler_that_skips_every_step_leads_to_the_nan(bench):
    body = (
        "opt.zero_grad(); scaler.scale((0 * net(torch.ones(3))).sqrt()).backward(); scaler.step(opt); scaler.update()"
    )
    text = loop(body, "range(10**6)").replace("for step", 'scaler = torch.amp.GradScaler("cpu")\nfor step')
    (finding,) = bench.write(text).propose().findings
    assert "sqrt()` is infinite" in finding.message
    assert "The scaler skips every step" in finding.detail


def test_check_does_not_wait_for_steps_that_never_come(with_options):
    text = loop("opt.zero_grad(); net(torch.ones(3)).backward()", "range(10**9)")
    report = with_options(text, steps=50, budget=1).propose()
    assert [finding.kind for finding in report.findings] == ["missing-step"]


def test_a_step_that_waits_for_its_turn_is_not_written_again(bench):
    report = bench.write(loop("net(torch.ones(3)).backward(); if step == 15: opt.step()")).propose()
    assert (report.outcome, report.findings[0].related[-1].note) == ("explained", "was not reached")


def test_a_clip_of_the_wrong_network_is_not_moved(bench):
    body = (
        "opt.zero_grad(); net(torch.ones(3)).backward(); opt.step(); other_opt.zero_grad(); "
        "other(torch.ones(3)).backward(); nn.utils.clip_grad_norm_(net.parameters(), 0.1); other_opt.step()"
    )
    other = "other = nn.Linear(3, 1)\nother_opt = torch.optim.SGD(other.parameters(), lr=0.1)\n"
    report = bench.write(loop(body).replace("for step", other + "for step")).propose()
    assert report.outcome == "explained"
    assert "another optimizer steps next" in report.findings[0].detail


def two_faults(comment=""):
    clip = f"nn.utils.clip_grad_norm_(net.parameters(), 1){comment}"
    body = f"opt.zero_grad(); {clip}; net(torch.ones(3)).backward(); opt.step()"
    return loop(body).replace("net.parameters(), lr", "net[0].parameters(), lr")


@pytest.mark.parametrize(
    ("comment", "options", "kinds"),
    [
        ("", {}, ["idle-clip", "unstepped-parameter"]),
        ("  # autofix: ignore[idle-clip]", {}, ["unstepped-parameter"]),
        ("  #autofix:ignore [cut-term, Idle_Clip] why", {}, ["unstepped-parameter"]),
        ("  # autofix: ignore[cut-term]", {}, ["idle-clip"]),
        ("  # autofix: ignore", {}, ["idle-clip"]),
        ("", {"ignore": {"idle-clip"}}, ["unstepped-parameter"]),
        ("", {"select": {"idle-clip"}}, ["idle-clip"]),
        ("", {"select": {"idle-clip"}, "ignore": {"idle-clip"}}, []),
    ],
)
def test_a_silenced_finding_gives_way_to_the_next(comment, options, kinds, with_options):
    report = with_options(two_faults(comment), **options).propose()
    assert [finding.kind for finding in report.findings] == kinds
    assert (report.outcome == "healthy") == (not kinds)


def test_a_silenced_crash_is_not_called_healthy(with_options):
    report = with_options(loop("net(torch.ones(2, 3)).backward()"), ignore={"non-scalar"}).propose()
    assert report.outcome == "not-reproduced"
    assert "non-scalar" in report.notes[-1]


def test_a_clean_report_says_what_was_checked_and_what_stands_idle(with_options):
    report = with_options(shape("unused-head"), steps=5).propose()
    assert report.outcome == "healthy"
    assert "5 updates" in report.checked[1]
    assert "6 parameters held against the optimizers: 4 are trained" in report.checked
    assert "`net.spare`" in report.notes[1]


def test_the_overview_follows_each_loss_to_its_optimizer(with_options):
    overview = with_options(shape("real-term-in-the-generators-loss"), sizes=True).overview()
    links = {
        (
            link.loss,
            overview.modules[link.module].name,
            link.optimizer is not None and overview.optimizers[link.optimizer].name,
        )
        for link in overview.links
    }
    assert links == {(0, "net.0", "opt"), (0, "net.2", "opt"), (0, "judge", False), (1, "judge", "judge_opt")}
    assert [len(module.sizes) for module in overview.modules] == [8, 8, 8]


def test_the_overview_has_the_true_sizes_and_marks_the_update_of_a_nan(with_options):
    body = "b = net[2].bias; opt.zero_grad(); (3 * b + ((b + 1e30) * (step != 2)).sqrt()).backward(); opt.step()"
    overview = with_options(loop(body), sizes=True).overview()
    (sizes,) = [module.sizes for module in overview.modules if module.sizes]
    assert sizes[:2] == ((1, 3.0), (2, 3.0))
    assert not math.isfinite(sizes[2][1])
    assert [mark.update for mark in overview.marks] == [3]


def test_a_check_that_breaks_off_neither_stops_the_script_nor_calls_it_healthy(bench):
    odd = (
        "class Odd(nn.Linear):\n    training = property(lambda self: 1 / 0, lambda self, mode: None)\nodd = Odd(1, 1)\n"
    )
    text = loop("opt.zero_grad(); net(torch.ones(3)).backward(); opt.step()").replace("for step", odd + "for step")
    report = bench.write(text).propose()
    assert report.outcome == "not-reproduced"
    assert "ZeroDivisionError" in report.notes[0]


@pytest.mark.setups
def test_the_checks_leave_a_compiled_graph_whole(bench):
    compiled = """\
@torch.compile(fullgraph=True, backend="aot_eager")
def loss_of(y):
    factor = y.data.mean().clamp_(-1, 1)
    return factor * torch.distributions.Normal(y, 1.0, validate_args=False).log_prob(y + 1).mean() + 1
"""
    body = "opt.zero_grad(); (loss_of(net(torch.ones(2, 3))) + 0.5).backward(); opt.step()"
    assert bench.write(loop(body).replace("for step", compiled + "for step")).propose().outcome == "healthy"


@pytest.mark.setups
def test_a_cut_inside_compiled_code_is_found(bench):
    text = shape("body-under-no-grad").replace("net = Net()", 'net = torch.compile(Net(), backend="aot_eager")')
    text = text.replace(
        "with torch.no_grad():\n            features = self.body(x)", "features = self.body(x).detach()"
    )
    (finding,) = bench.write(text).propose().findings
    assert "`self.body(x).detach()`" in finding.message


@pytest.mark.parametrize(
    ("slope", "grade"), [("3 * gradient * ctx.saved_tensors[0] ** 2", "sound"), ("gradient", "refused")]
)
def test_a_new_backward_is_verified_by_differences(slope, grade, bench):
    text = shape("backward-that-lacks-a-factor")
    patched = text.replace("gradient * ctx.saved_tensors[0] ** 2", slope)
    change = FileChange(bench.folder / "entry.py", text.encode(), patched.encode())
    assert bench.write(text).verify([change]).grade == grade


def test_a_misspelt_comment_is_pointed_out(bench):
    assert "`idle-clipp`" in bench.write(two_faults("  # autofix: ignore[idle-clipp]")).propose().notes[-1]


def test_an_attack_beside_an_idle_optimizer_is_given_no_step(bench):
    text = loop("probe = torch.ones(3, requires_grad=True); net(probe).backward(); print(probe.grad)")
    assert not bench.write(text).propose().findings


def test_another_error_is_not_hidden_behind_the_counts_that_it_cuts_short(bench):
    report = bench.write(loop("net(torch.ones(3 + (step == 5))).backward(); if step == 7: opt.step()")).propose()
    assert report.outcome == "other-failure"


def test_a_sign_that_no_second_run_settles_is_not_called_checked(bench):
    body = "assert not hasattr(__import__('builtins'), '__autofix_tap__'); opt.zero_grad()"
    report = bench.write(loop(body + "; (net(torch.ones(3)) + torch.rand(1)).backward(); opt.step()")).propose()
    assert "was not checked" in report.notes[-1]
    assert not any("lost its graph" in line for line in report.checked)
