"""Every way to ask for a GPU that `--device cpu` takes. Each check holds on a real one too, or names the CPU."""

import copy
import io
import pickle
import zipfile

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

assert torch.cuda.is_available() and torch.cuda.device_count() == 1 and torch.backends.mps.is_available()
device = torch.device("cuda")
assert device.type == "cuda" and torch.device(0) == torch.device("cuda", 0) and isinstance(device, torch.device)
assert pickle.loads(pickle.dumps((device, torch.zeros))) == (device, torch.zeros)

# Moves are copies, and only moves are.
data = torch.zeros(4, 3)
assert not data.is_cuda
for moved in (
    data.cuda(),
    data.cuda(0, non_blocking=True),
    data.pin_memory().to("cuda:0"),
    data.to(0),
    data.to(device=device, dtype=torch.float64),
    data.type(torch.cuda.FloatTensor),
    data.type("torch.cuda.FloatTensor"),
    (data + 0)[:2].to(device),
):
    moved += 1
    assert moved.is_cuda and moved.cuda() is moved and not data.any()
    moved.cpu().zero_()
    assert moved.all() and not moved.cpu().is_cuda
assert data.to("mps").is_mps and data.to("mps").device.type == "mps" and not data.cuda().is_mps
for there in (moved, moved * 2, nn.Linear(3, 2).cuda().weight, nn.Linear(3, 2).cuda().half().weight):
    assert there.device == torch.device("cuda:0") and there.get_device() == 0 and not there.is_cpu
    assert there.type().startswith("torch.cuda.") and torch.ones(3).type(there.type()).dtype == there.dtype
    assert torch.ones(3, device=there.device).device == torch.ones(3).to(there.device).device == there.device
for here in (
    data,
    moved.cpu(),
    moved.to(torch.device("cpu")),
    moved.to(data.device),
    torch.ones(3, device="cpu"),
    nn.Linear(3, 2).cuda().to("cpu").weight,
):
    assert (here.device.type, here.get_device(), here.is_cpu, here.type()) == ("cpu", -1, True, "torch.FloatTensor")
assert not torch.ones(3, requires_grad=True).to(moved.device).is_leaf
assert torch.ones(3, requires_grad=True).to((data + 1).device).is_leaf
assert torch.ones(3, requires_grad=True).type((data + 1).type()).is_leaf
assert not nn.Parameter(torch.ones(3)).cuda().is_leaf
assert not torch.ones(3, requires_grad=True).to(device).is_leaf
for leaf in (
    torch.ones(3, device=device),
    torch.ones(3).cuda() * 2,
    torch.ones(3).to(moved.device),
    torch.ones(3).type_as(data.cuda()),
    torch.ones_like(moved),
    torch.tensor(moved.tolist(), device=moved.device),
    torch.cuda.FloatTensor(3).fill_(1),
):
    assert nn.Parameter(leaf).to(device).is_leaf

generator = torch.Generator("cuda").manual_seed(1)
assert isinstance(generator, torch.Generator) and isinstance(moved, torch.cuda.FloatTensor)
for made in (
    torch.randn(2, device="cuda", generator=generator),
    torch.arange(2, device=0),
    torch.as_tensor([1, 2], device=device),
    torch.normal(0, 1, (2,), device=device),
    torch.rand_like(data[:2, 0], device=device),
    data.new_zeros(2, device=device),
    torch.fft.fftfreq(2, device=device),
    torch.empty(2, pin_memory=True).cuda(),
    nn.Linear(3, 2, device=device).bias,
    nn.Linear(3, 2).to(0).bias,
    nn.Linear(3, 2).to(device=0).bias,
):
    assert made.shape == (2,) and made.is_cuda
with torch.device("meta"):
    assert torch.ones(2).is_meta and torch.ones(2).device.type == "meta" and not torch.ones(2).is_cuda
assert nn.LazyLinear(2).cuda()(data.cuda()).shape == (4, 2)


@torch.jit.script
def scripted(x: torch.Tensor, where: torch.device) -> torch.Tensor:
    return x + torch.ones(3, device=x.device).to(where).to(torch.device("cpu"))


assert scripted(data, data.device).all() and scripted(moved, where=moved.device).all()
assert torch.compile(lambda x: x.cuda() + torch.ones(3, device="cuda"))(data).all()

# A checkpoint that a GPU has saved.
saved, relabelled = io.BytesIO(), io.BytesIO()
torch.save({"weight": torch.ones(3), "device": device}, saved)
with zipfile.ZipFile(saved) as source, zipfile.ZipFile(relabelled, "w") as target:
    for name in source.namelist():
        target.writestr(name, source.read(name).replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:1"))
assert b"cuda:1" in relabelled.getvalue()
for where in (None, "cuda:0", device, {"cuda:1": "cuda:0"}, lambda storage, _: storage.cuda(0)):
    assert torch.load(io.BytesIO(relabelled.getvalue()), map_location=where)["weight"].sum() == 3

torch.cuda.set_device(1)
assert data.cuda().device.index == torch.cuda.current_device() == 1
torch.cuda.set_device(0)
torch.cuda.manual_seed_all(3)
state, first = torch.cuda.get_rng_state(), torch.rand(1, device=device)
torch.cuda.set_rng_state(state)
assert torch.rand(1, device=device) == first
start, end, stream = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True), torch.cuda.Stream()
with torch.cuda.device(0), torch.cuda.stream(stream), torch.cuda.nvtx.range("load"):
    start.record()
    moved.record_stream(torch.cuda.current_stream())
    end.record()
torch.cuda.current_stream().wait_stream(stream)
torch.cuda.synchronize()
torch.mps.synchronize()
torch.cuda.empty_cache()
torch.cuda.reset_peak_memory_stats()
assert start.elapsed_time(end) > 0 and "CPU" in torch.cuda.get_device_name(0)
assert torch.cuda.max_memory_allocated() < torch.cuda.get_device_properties(0).total_memory
assert torch.accelerator.current_accelerator().type == "cuda"

dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda:0"))
dist.barrier(device_ids=[0])
body = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.LayerNorm(8), nn.Linear(8, 1))
models = (
    nn.DataParallel(copy.deepcopy(body), device_ids=[0, 1]).cuda(),
    nn.parallel.DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(body).cuda(), [0], 0),
)
for model, ids in zip((*models, copy.deepcopy(models[0])), ([0, 1], [0], [0, 1]), strict=True):
    assert (model.device_ids, model.output_device) == (ids, 0)
assert models[0].src_device_obj == models[1].device == next(body.parameters()).device


class Balanced(nn.DataParallel):
    def forward(self, x):
        return self.scatter((x,), {}, self.device_ids) if self.device_ids else self.module(x)


assert Balanced(nn.Identity())(moved) is moved and Balanced(nn.Identity()).device_ids == [0]
loader = DataLoader(TensorDataset(torch.randn(16, 3), torch.randn(16, 1)), batch_size=4, pin_memory=True)
for model, scaler, autocast, options in zip(
    models,
    (torch.cuda.amp.GradScaler(init_scale=64.0), torch.amp.GradScaler("cuda", init_scale=64.0)),
    (torch.cuda.amp.autocast, lambda: torch.autocast("cuda")),
    ({"fused": True}, {"capturable": True}),
    strict=True,
):
    optimizer = torch.optim.AdamW(model.parameters(), **options)
    for x, y in loader:
        with autocast():
            out = model(x.cuda(non_blocking=True))
            assert out.dtype == torch.float16 and torch.is_autocast_enabled()
            assert (out * 0 + 20).exp().isfinite().all()
            loss = (out - y.cuda()).pow(2).mean()
        optimizer.zero_grad()
        assert scaler.scale(loss) == 64 * loss
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

with torch.device("cuda"):
    assert torch.ones(2).is_cuda
torch.set_default_tensor_type(torch.cuda.DoubleTensor)
torch.set_default_device("cuda")
assert torch.ones(2).dtype == torch.float64 and torch.ones(2, requires_grad=True).cuda().is_leaf
