"""A healthy job prints and learns under the watch exactly what it does without."""

import pytest

from tests.live.programs import FINGERPRINT, HEAD, OVERWRITES, run_watched

JOBS = {
    "long": "train(300)",
    "copies": """
schedule = torch.optim.lr_scheduler.StepLR(opt, 2)
train(3)
schedule.step()
net, opt = pickle.loads(pickle.dumps(copy.deepcopy((net, opt))))
assert b"autofix" not in pickle.dumps((net, opt, schedule.state_dict(), torch.Tensor.add_, torch.optim.Adam.step))
torch.__future__.set_swap_module_params_on_conversion(True)
net.double().float()
train(3, net)
""",
    "workers": """
train(2)
for x in torch.utils.data.DataLoader(torch.randn(8, 3), 4, shuffle=True, num_workers=2, multiprocessing_context="fork"):
    net(x).sum().backward()
    opt.step()
""",
    "fork-after-threads": """
torch.set_num_threads(2)
big = nn.Parameter(torch.ones(1 << 20))
other = torch.optim.SGD([big], lr=0.1)
big.sum().backward()
other.step()
child = torch.multiprocessing.get_context("fork").Process(target=int, daemon=True)
child.start()
child.join(20)
print(child.exitcode)
""",
    "skipped-steps": """
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**30)
for _ in range(40):
    opt.zero_grad()
    with torch.autocast("cpu", torch.float16):
        loss = net(torch.randn(4, 3)).float().square().mean()
    scaler.scale(loss).backward()
    scaler.step(opt)
    scaler.update()
assert scaler.get_scale() < 2.0**25
""",
    "skipped-batch": """
train(3)
opt.zero_grad()
(net(torch.randn(4, 3)).sum() * float("nan")).backward()
train(3)
""",
    "caught": f"""
try:
    {OVERWRITES.replace(chr(10), chr(10) + "    ")}
except RuntimeError:
    print(traceback.format_exc())
train(2)
""",
    "own-anomaly-mode": """
print(torch.is_anomaly_enabled())
with torch.autograd.set_detect_anomaly(True):
    try:
        (net[0].bias * 0).sqrt().sum().backward()
    except RuntimeError as error:
        print(error)
train(2)
""",
    "closure": """
opt = torch.optim.LBFGS(net.eval().parameters(), max_iter=3)
def closure():
    opt.zero_grad()
    loss = torch.utils.checkpoint.checkpoint(net, torch.ones(2, 3), use_reentrant=False).square().sum()
    loss.backward()
    return loss
print(opt.step(closure), opt.step(closure=closure))
""",
    "modes": """
from torch.fx.experimental.proxy_tensor import make_fx
def f(x):
    y = x * 2
    y += 1
    return y.relu_().sum()
x = torch.randn(2, 3, requires_grad=True)
print(make_fx(lambda x: f(x).backward())(x).code, torch.jit.trace(f, x).code, torch.func.vmap(torch.func.grad(f))(x))
""",
    "compiled": """
def model(x):
    return torch.Tensor.add_(net(x), 1).mul_(2)
train(2, torch.compile(model, backend="eager", fullgraph=True))
torch.compile(lambda: torch.ones(1, requires_grad=True).sin().backward(), backend="eager")()
print(torch._dynamo.utils.counters["stats"])
""",
    "read-once": """
class Square(torch.autograd.Function):
    clear_saved_tensors_on_access = True
    forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * x)
    backward = staticmethod(lambda ctx, g: 2 * g * ctx.saved_tensors[0])
for step in range(150):
    later = Square.apply(net[0].bias).sum()
    train(1, nn.Sequential(nn.Linear(3, 3), *[nn.Tanh()] * 40))
    for _ in range(step // 140):
        later = later + 1
    later.backward()
""",
    "freed-storage": """
scale = nn.Parameter(torch.ones(1 << 20))
loss = (net[0].bias.sum() / scale).sum()
loss.register_hook(lambda _: (scale.untyped_storage().resize_(4 << 20).fill_(1), None)[1])
scale.untyped_storage().resize_(0)
loss.backward()
""",
    "threads": """
def work():
    own = nn.Linear(3, 3)
    optimizer = torch.optim.SGD(own.parameters(), lr=0.1)
    for _ in range(150):
        own(torch.ones(2, 3)).tanh().sum().backward()
        optimizer.step()
sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=work) for _ in range(3)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
torch.manual_seed(0)
""",
}


@pytest.mark.parametrize("job", JOBS)
def test_nothing_changes(job, tmp_path):
    text = HEAD + JOBS[job] + FINGERPRINT
    plain, watched = run_watched(tmp_path, text, watch=False), run_watched(tmp_path, text)
    assert plain[0] == 0, plain[2]
    assert watched[:2] == plain[:2], watched[2]
    assert "autofix:" not in watched[2]
    assert not list(tmp_path.glob("*.trace"))


@pytest.mark.parametrize("line", ["{}['rate']", "raise ValueError('`names` cannot be empty')"])
def test_another_error_is_left_as_it_is(line, tmp_path):
    text = f"{HEAD}train(2)\n{line}\n"
    assert run_watched(tmp_path, text) == run_watched(tmp_path, text, watch=False)


COUNTS_OBJECTS = """
import gc
from autofix.guest.live import watcher
watcher._MOST_SITES = 300
def grow(depth):
    if not depth:
        return net[0].bias * 1
    return grow(depth - 1) + 1 if random.random() < 0.5 else grow(depth - 1) * 1
for _ in range(2):
    for _ in range(300):
        grow(14).sum().backward()
        torch.optim.SGD(net.parameters(), lr=0).step()
    gc.collect()
    print(sum(type(each).__name__ in ("Site", "Trainer", "Leaf", "Origin") for each in gc.get_objects()))
"""


def test_new_stacks_and_optimizers_do_not_pile_up(tmp_path):
    status, printed, errors = run_watched(tmp_path, HEAD + COUNTS_OBJECTS)
    assert status == 0, errors
    early, late = map(int, printed.split())
    assert late <= early + 10
