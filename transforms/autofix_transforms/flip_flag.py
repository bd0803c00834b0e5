"""`nn.ReLU(inplace=True)` becomes `nn.ReLU(inplace=False)`."""

from __future__ import annotations

import re

import libcst as cst

from autofix_transforms import edits
from autofix_transforms.analysis import names
from autofix_transforms.analysis.source import Declined, Source

_TAKES_FLAG = re.compile(
    r"(leaky_?|r)?relu6?|[sc]?elu|silu|mish|hard(tanh|swish|sigmoid)|threshold|\w*dropout(\dd)?", re.IGNORECASE
)


def flag_of(call: cst.Call) -> cst.Arg | None:
    """The argument that asks a torch layer or function to work in place."""
    named = names.keyword(call, "inplace")
    if named is not None:
        return None if names.dotted(named.value) == "False" else named
    callee = names.last_name(call.func)
    positional = [arg for arg in call.args if arg.keyword is None]
    if not _TAKES_FLAG.fullmatch(callee) or not positional:
        return None
    # `F.dropout(x, p, True)` switches training on; its flag comes fourth.
    if "dropout" in callee and len(positional) < 4:
        return None
    last = positional[-1]
    return last if names.dotted(last.value) == "True" or "inplace" in names.last_name(last.value) else None


def flip_flag(source: Source, call: cst.Call) -> edits.Rewrite:
    flag = flag_of(call)
    return Declined("the call has no `inplace` flag") if flag is None else edits.replace(source, flag.value, "False")
