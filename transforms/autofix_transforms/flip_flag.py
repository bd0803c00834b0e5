"""`nn.ReLU(inplace=True)` becomes `nn.ReLU(inplace=False)`."""

from __future__ import annotations

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source

_TAKES_FLAG = frozenset(
    "relu relu6 rrelu elu selu celu silu mish leakyrelu hardtanh hardswish hardsigmoid threshold"
    " dropout dropout1d dropout2d dropout3d alphadropout featurealphadropout".split()
)


def flag_of(call: cst.Call) -> cst.Arg | None:
    """The argument that asks a torch layer or function to work in place."""
    named = names.keyword(call, "inplace")
    if named is not None:
        return None if names.dotted(named.value) == "False" else named
    callee = names.last_name(call.func)
    positional = [arg for arg in call.args if arg.keyword is None]
    if callee.lower().replace("_", "") not in _TAKES_FLAG or not positional or callee.endswith("_"):
        return None
    # `F.dropout(x, p, True)` switches training on; its flag comes fourth.
    if "dropout" in callee and len(positional) < 4:
        return None
    last = positional[-1]
    return last if names.dotted(last.value) == "True" or "inplace" in names.last_name(last.value) else None


def flip_flag(source: Source, call: cst.Call) -> edits.Rewrite:
    flag = flag_of(call)
    return Declined("the call has no `inplace` flag") if flag is None else edits.replace(source, flag.value, "False")
