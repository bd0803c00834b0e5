"""The healthy programs, as text."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

Files = Mapping[str, str]
"""A program's source text, by file name."""

ENTRY = "train.py"
HEALTHY = Path(__file__).resolve().parents[2] / "corpus" / "healthy"


def healthy_programs() -> dict[str, Files]:
    return {
        entry.parent.name: {path.name: path.read_text() for path in sorted(entry.parent.glob("*.py"))}
        for entry in sorted(HEALTHY.glob(f"*/{ENTRY}"))
    }


def write_program(files: Files, folder: Path) -> None:
    """Make these the only Python files in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.py"):
        stale.unlink()
    for name, text in files.items():
        (folder / name).write_text(text)
