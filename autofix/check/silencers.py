"""Edits that switch autograd's check off instead of mending the fault."""

from __future__ import annotations

import re
from collections.abc import Iterable

from autofix.records.report import FileChange

_VIEWS = rb"(?:\[[^\]\n]*\]|\.(?:view|reshape|t|narrow|select|flatten|squeeze|unsqueeze)\([^)\n]*\))*"
_SILENCERS = {
    rb"saved_tensors_hooks|allow_mutation_on_saved_tensors|\b_?unsafe_\w+": "it switches autograd's check off",
    rb"fused\s*=\s*True": "a fused optimizer only hides its writes from autograd",
    rb"\.data" + _VIEWS + rb"(?:\.(?!requires_grad_)\w+_\(|\s*[-+*/]=)|\.data\[[^\n]*\]\s*=(?!=)": (
        "it writes through `.data`, which hides the write from autograd and does not undo it"
    ),
}


def silencer(changes: Iterable[FileChange]) -> str | None:
    sources = [change for change in changes if change.path.suffix in (".py", ".ipynb")]
    for pattern, reason in _SILENCERS.items():
        if sum(_count(pattern, each.after) - _count(pattern, each.before) for each in sources) > 0:
            return reason
    return None


def _count(pattern: bytes, source: bytes) -> int:
    return len(re.findall(pattern, re.sub(rb"(?m)^\s*#.*", b"", source)))
