"""`python -m autofix.kinds FOLDER` writes the manual's copy of the pages, with an index."""

from __future__ import annotations

import argparse
from pathlib import Path

from autofix.kinds import page_text, summary
from autofix.model.report import KINDS

_NOTICE = "<!-- Written by `python -m autofix.kinds docs/kinds`. Edit the pages in autofix/kinds/. -->\n\n"
_INDEX = """\
# Kinds of fault

Each finding names one of these kinds. Its page has a broken example, why it fails, the repair, and the
tempting edit that is wrong. `autofix explain KIND` prints the same page.

| Kind | What is wrong |
|---|---|
"""


def manual() -> dict[str, str]:
    """The text of each file, by name."""
    index = _INDEX + "".join(f"| [{kind}]({kind}.md) | {summary(kind)} |\n" for kind in KINDS)
    return {"README.md": _NOTICE + index, **{f"{kind}.md": _NOTICE + page_text(kind) for kind in KINDS}}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m autofix.kinds", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in manual().items():
            (folder / name).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        parser.error(f"cannot write to {folder}: {error.strerror}")


if __name__ == "__main__":
    main()
