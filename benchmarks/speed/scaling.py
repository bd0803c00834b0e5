"""Start-up, and how the cost follows the size of a project and of a file."""

from __future__ import annotations

import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from autofix_transforms import edits
from autofix_transforms.analysis.source import Declined, Source
from autofix_transforms.out_of_place import out_of_place

from benchmarks.speed.workloads import AUTOFIX, FOLDER, command, python

_FUNCTION = "def layer_{0}(x, w):\n    y = torch.relu(x @ w + {0})  # a layer\n    return y.sum(dim=1) * 2\n\n\n"


def _ratio(measured: Callable[[], float], against: Callable[[], float], rounds: int) -> str:
    pairs = [(measured(), against()) for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return f"{ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f}"


def rows(rounds: int) -> Iterator[str]:
    def import_torch() -> float:
        return python(["-c", "import torch"], status=0)[0]

    pairs: dict[str, tuple[Callable[[], float], Callable[[], float]]] = {
        "`autofix --help`, to `import torch`": (lambda: python([*AUTOFIX, "--help"], 0)[0], import_torch),
        "`autofix lsp` from start to exit, to `import torch`": (_serve, import_torch),
        "`propose` in a project of 2,000 files, to one of 2": (lambda: _among(2000), lambda: _among(2)),
        "Rewriting a file of 10,000 lines, to one of 1,000": (lambda: _rewrite(10_000), lambda: _rewrite(1000)),
    }
    yield "| Compared | First | Second | Ratio |\n|---|---|---|---|"
    yield from (f"| {name} | {_ratio(*pair, rounds)} |" for name, pair in pairs.items())


def _serve() -> float:
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = (json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages)
    return python([*AUTOFIX, "lsp"], 0, stdin=b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(b), b) for b in bodies))[
        0
    ]


def _among(files: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(FOLDER / "train.py", name)
        for number in range(files - 1):
            Path(name, f"module_{number}.py").write_text(_FUNCTION.format(number) * 20)
        return python([*AUTOFIX, "propose", *command("conv-net", "in-place", 2)], status=1, cwd=Path(name))[0]


def _rewrite(lines: int) -> float:
    text = "".join(map(_FUNCTION.format, range(lines // 5))) + "x += 1\n"
    start = time.perf_counter()
    source = Source.parse(text.encode())
    assert not isinstance(source, Declined)
    edits.apply(source, out_of_place(source, source.at(len(text) - 7, len(text) - 1)))
    return time.perf_counter() - start
