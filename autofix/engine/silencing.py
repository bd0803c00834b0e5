"""Which findings the user does not want to hear of."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from autofix.model.job import Options
from autofix.model.report import KINDS, Finding
from autofix.model.text import source_lines
from autofix.model.wording import listed

_COMMENT = re.compile(r"#\s*autofix:\s*ignore\s*\[([^\]]*)\]")


def is_silenced(finding: Finding, options: Options, read: Callable[[Path], bytes]) -> bool:
    """By the settings, or by a comment on any line that the finding marks."""
    if finding.kind in options.ignore or (options.select and finding.kind not in options.select):
        return True
    return finding.kind in kinds_named(finding, read)


def kinds_named(finding: Finding, read: Callable[[Path], bytes]) -> set[str]:
    lines = (
        line
        for span in finding.spans
        if span.file != Path()
        for line in source_lines(read(span.file), name=str(span.file))[span.line - 1 : span.end_line]
    )
    named = (kind for line in lines for found in _COMMENT.findall(line) for kind in re.findall(r"[\w-]+", found))
    return {kind.lower().replace("_", "-") for kind in named}


def silencing_notes(
    silenced: Sequence[str], findings: Sequence[Finding], read: Callable[[Path], bytes]
) -> Iterator[str]:
    if silenced:
        yield f"Silenced by your settings or comments: {listed(silenced)}."
    named = {kind for finding in findings for kind in kinds_named(finding, read)}
    for word in sorted(named - set(KINDS)):
        yield f"A comment ignores `{word}`, which is no kind of fault. `autofix explain` lists them."
