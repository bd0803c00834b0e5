"""Imports torch once, then runs one program in a fork for each line of JSON on stdin."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import json
import os
import runpy
import signal
import sys
import warnings
import weakref
from typing import Any

LIMIT_S = 60

# Typed as Any, because a run replaces some of torch's functions.
torch: Any = importlib.import_module("torch")


class Token:
    """Lives as long as the graph whose root holds it."""


def watch_backward(result: dict[str, Any], retain: bool) -> None:
    """Record the first loss, and the most graphs that are alive at once."""
    backward = torch.autograd.backward
    tokens: weakref.WeakSet[Token] = weakref.WeakSet()

    def watched(loss: Any, gradient: Any = None, retain_graph: bool | None = None, *args: Any, **kwargs: Any) -> None:
        if result["first_loss"] is None:
            result["first_loss"] = loss.detach().mean().item()
        if loss.grad_fn is not None:
            tokens.add(loss.grad_fn.metadata.setdefault("planted", Token()))
        result["live_graphs"] = max(result["live_graphs"], len(tokens))
        backward(loss, gradient, retain or retain_graph, *args, **kwargs)

    torch.autograd.backward = watched


def allow_writes_to_pieces() -> None:
    """Make `chunk`, `split` and `unbind` return plain views of the same memory, which may be written."""

    def as_plain_views(cut: Any) -> Any:
        def pieces(base: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
            return tuple(base.as_strided(p.shape, p.stride(), p.storage_offset()) for p in cut(base, *args, **kwargs))

        return pieces

    for owner in (torch, torch.Tensor):
        for name in ("chunk", "split", "unbind"):
            setattr(owner, name, as_plain_views(getattr(owner, name)))


def run(folder: str, entry: str, seed: int, lenient: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"error": "", "first_loss": None, "live_graphs": 0}
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv = [entry]
    torch.manual_seed(seed)
    watch_backward(result, retain=lenient)
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        if lenient:
            allow_writes_to_pieces()
            stack.enter_context(torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t))
        try:
            runpy.run_path(entry, run_name="__main__")
        except Exception as error:
            result["error"] = f"{type(error).__name__}: {error}"
    return {**result, "output": output.getvalue()}


def serve() -> None:
    importlib.import_module("torch._dynamo")  # the first optimizer of each fork would import it
    warnings.simplefilter("ignore")
    gc.freeze()
    for line in sys.stdin:
        child = os.fork()
        if not child:
            signal.alarm(LIMIT_S)
            try:
                print(json.dumps(run(**json.loads(line))), flush=True)
                os._exit(0)
            finally:
                os._exit(1)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            print(json.dumps({"output": "", "error": f"the process ended with status {status}"}), flush=True)


if __name__ == "__main__":
    serve()
