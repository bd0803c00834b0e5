"""Which kinds of fault can be behind an error, by the tracer's words for it and the examples on the pages."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from textwrap import shorten

from autofix.guest.tracer.errors import MISUSES, SYMPTOMS, classify, hint
from autofix.kinds import page_text
from autofix.model.report import KINDS

_NOT_IN_AN_EXAMPLE = {
    "unmarked": ("cut-graph",),
    "out-write": ("inplace-method",),
    "ready-twice": ("reentrant-checkpoint", "misuse"),
    "reentrant": ("reentrant-checkpoint",),
}
_DISTINCTIVE = 20
"""With this many letters, an error's words identify it even where a shell has taken its quotes away."""
_MESSAGE = re.compile(r"\w(?:Error|Exception): (?=(.*(?:\n.+){0,2}))")
_EXAMPLE_OUTPUT = re.compile(r"```text\n(.*?)```", re.DOTALL)


@dataclass(frozen=True)
class Match:
    words: str
    """Those that identify the error."""
    kinds: tuple[str, ...]
    reason: str = ""
    """For a `misuse`: which one."""
    is_certain: bool = True
    """Otherwise the error is not autograd's, and only may come from these kinds."""


def match(text: str) -> Match | None:
    """For the last error of autograd's in the text. Lines may be wrapped anywhere, even within a word."""
    table = [*((words, symptom, "") for words, symptom in SYMPTOMS), *((w, "misuse", why) for w, why in MISUSES)]
    for squeeze, least in ((_without_spaces, 0), (_letters, _DISTINCTIVE)):
        squeezed = squeeze(text)
        ends = [squeezed.rfind(squeeze(words)) if len(_letters(words)) >= least else -1 for words, *_ in table]
        if max(ends) >= 0:
            words, symptom, reason = table[ends.index(max(ends))]
            return Match(words.strip(), _kinds_of(symptom), reason)
    message = next(reversed(_MESSAGE.findall(text)), text.strip().rpartition("\n")[2]).strip()
    # A run tests each hint, so the tracer can afford to take "finance" for a NaN.
    if hinted := hint(RuntimeError(re.sub(r"(?<!is)(?<=[a-z])nan|nan[a-rt-z]", "", message))):
        return Match(shorten(message, 80, placeholder=" ..."), _kinds_of(hinted), is_certain=False)
    return None


def _kinds_of(symptom: str) -> tuple[str, ...]:
    return (*(kind for kind in KINDS if _symptom_on_page(kind) == symptom), *_NOT_IN_AN_EXAMPLE.get(symptom, ()))


@functools.cache
def _symptom_on_page(kind: str) -> str | None:
    output = _EXAMPLE_OUTPUT.search(page_text(kind))
    error = RuntimeError(" ".join(output[1].split()) if output else "")
    return found[0] if (found := classify(error)) else hint(error)


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()
