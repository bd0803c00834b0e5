"""The latest report of each script, kept in the state folder so that an editor can show it without a second run."""

from __future__ import annotations

import hashlib
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from autofix.files.files import create_durably
from autofix.files.state import state_folder
from autofix.model.job import Sources
from autofix.model.report import KINDS, Finding, Report

VERSION = 2
_READABLE = (1, 2)
"""Version 1 lacks some fields, which have defaults."""
_REPORTS_KEPT = 50


def report_file(command: Sequence[str], cwd: Path) -> Path:
    """One file for each script or module, whatever its arguments, and one for any other command. It may not exist."""
    if command[0].endswith(".py"):
        entry = os.path.realpath(cwd / command[0])
    else:
        entry = " ".join([os.path.realpath(cwd), *(command[:2] if command[0] == "-m" else command)])
    return _folder() / f"{hashlib.sha256(os.fsencode(entry)).hexdigest()[:32]}.json"


def save_report(report: Report, command: Sequence[str], cwd: Path) -> None:
    """Never fails. A report with no findings is saved too: it tells an open editor to drop the earlier ones."""
    if command[0].endswith(".ipynb"):  # its positions are in cells, not in the file that an editor holds
        return
    with suppress(OSError, RuntimeError):  # RuntimeError: there is no home folder
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        create_durably(report_file(command, cwd), _encode(report))
        stamps = saved_reports()
        for old in sorted(stamps, key=stamps.__getitem__)[:-_REPORTS_KEPT]:
            old.unlink()


def saved_reports() -> dict[Path, tuple[int, int]]:
    """Each file, with a stamp that changes when it is saved again. Later stamps sort last."""
    stamps = {}
    with suppress(OSError):
        for file in _folder().glob("*.json"):
            with suppress(FileNotFoundError):
                status = file.stat()
                stamps[file] = status.st_mtime_ns, status.st_ino
    return stamps


def load_report(file: Path) -> Report | None:
    """None if the file is gone, damaged or of another version."""
    try:
        record = json.loads(file.read_bytes())
        if record["version"] not in _READABLE:
            return None
        report = _decode(record["report"], {key: b64decode(text) for key, text in record["contents"].items()})
    except Exception:  # cattrs raises a bare one for a word that is not among a `Literal`'s
        return None
    return report if all(_is_whole(finding, report.sources) for finding in report.findings) else None


def _folder() -> Path:
    return state_folder() / "reports"


def _encode(report: Report) -> bytes:
    contents: dict[str, str] = {}

    def plain(value: Path | bytes) -> str:
        if isinstance(value, Path):
            return str(value)
        key = hashlib.sha256(value).hexdigest()[:16]
        contents[key] = b64encode(value).decode()
        return key

    fields = {
        "outcome": report.outcome,
        "sandbox": report.sandbox,
        "findings": [asdict(finding) for finding in report.findings],
        "changes": [asdict(change) for change in report.changes],
        "sources": {str(path): source for path, source in report.sources.items()},
    }
    described = json.loads(json.dumps(fields, default=plain))
    return json.dumps({"version": VERSION, "report": described, "contents": contents}).encode()


def _decode(record: object, contents: Mapping[str, bytes]) -> Report:
    import cattrs  # only an editor reads reports, so a run does not wait for this import

    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook(bytes, lambda key, _: contents[key])
    return converter.structure(record, Report)


def _is_whole(finding: Finding, sources: Sources) -> bool:
    """What the types alone do not say."""
    picks = [*range(len(finding.repairs) or 1), *([None] if finding.question else [])]
    return finding.kind in KINDS and finding.picked in picks and all(span.file in sources for span in finding.spans)
