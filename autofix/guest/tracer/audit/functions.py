"""Holds the `backward` of the user's own `autograd.Function`s against differences of their `forward`."""

from __future__ import annotations

from typing import Any, Iterator

import torch

from ..facts import Facts
from ..graph import Graph
from ..sites import Site, here, is_users, position, site_at

_STEPS = (1e-5, 1e-6)
_AGREEMENT = 1e-3


def definition_of(kind: Any) -> Site | None:
    """Where the user has written its `backward`."""
    function = getattr(kind, "backward", None)
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    if code is None or not is_users[code.co_filename]:
        return None
    file, name, *_ = position(code, 0)
    return site_at(((file, name, code.co_firstlineno, code.co_firstlineno, -1, -1),))


def custom_functions(graph: Graph) -> Iterator[Site]:
    return filter(None, (definition_of(getattr(kind, "_forward_cls", None)) for kind in set(map(type, graph.origins))))


def probe(facts: Facts) -> None:
    """This calls each function several times more, so the run serves nothing else."""
    apply, seen = torch.autograd.Function.apply.__func__, set()  # type: ignore[attr-defined]

    def probing(kind: Any, *args: Any, **kwargs: Any) -> Any:
        places = [place for place, given in enumerate(args) if _is_real(given) and given.requires_grad]
        definition = definition_of(kind)
        if definition and places and torch.is_grad_enabled() and (kind, here()) not in seen:
            seen.add((kind, here()))
            try:
                slopes = [_slopes(lambda *given: apply(kind, *given, **kwargs), args, place) for place in places]
            except Exception:  # it may insist on its own precision or device
                slopes = []
            # A function that is flat in one input stands in for a derivative that does not exist.
            for place, slope in zip(places, slopes if all(slopes) else ()):
                fields = {"stack": here(), "defined_at": definition, "name": kind.__name__, "place": place}
                facts.write("slope", {**fields, **(slope or {})})
        return apply(kind, *args, **kwargs)

    torch.autograd.Function.apply = classmethod(probing)  # type: ignore[assignment, method-assign]


def _is_real(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _slopes(function: Any, args: Any, place: int) -> dict[str, Any] | None:
    """Along one random direction, in the outputs that move. None where differences give no slope."""
    generator = torch.Generator().manual_seed(0)
    start = args[place].detach().double()

    def drawn(like: Any) -> Any:
        return (0.5 + torch.rand(like.shape, generator=generator, dtype=torch.float64, device="cpu")).to(like.device)

    def at(value: Any) -> Any:
        given = [each.detach().double().clone() if _is_real(each) else each for each in args]
        result = function(*given[:place], value.clone(), *given[place + 1 :])
        outputs = result if isinstance(result, tuple) else [result]
        return torch.cat([output.reshape(-1) for output in outputs if _is_real(output)])

    direction = drawn(start)
    coarse, fine = ((at(start + step * direction) - at(start - step * direction)) / (2 * step) for step in _STEPS)
    is_smooth = (coarse - fine).abs() <= _AGREEMENT * fine.abs()
    weights = drawn(fine) * (is_smooth & (fine != 0))
    if not weights.any() or not torch.equal(at(start), at(start)):
        return None
    leaf = start.clone().requires_grad_()
    engine: Any = torch._C._ImperativeEngine()  # not the tracer's, which would count the call
    (gradient,) = engine.run_backward((at(leaf),), (weights,), False, False, (leaf,), True, accumulate_grad=False)
    moving = weights > 0
    passed = gradient.reshape(-1) if gradient is not None and gradient.numel() == fine.numel() else None
    return {
        "measured": float(weights[moving] @ fine[moving]),
        "claimed": None if gradient is None else float((gradient * direction).sum()),
        "scale": float((weights[moving] * fine[moving]).norm()),
        "is_straight": passed is not None and bool(passed.any()) and bool(((passed == weights) | (passed == 0)).all()),
        "is_identity": fine.numel() == start.numel()
        and torch.allclose(fine[moving], direction.reshape(-1)[moving], 1e-3),
    }
