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
from typing import Any, get_args

from autofix.files.files import create_durably
from autofix.files.state import state_folder
from autofix.model.report import KINDS, FileChange, Finding, Grade, Question, Refusal, Related, Repair, Report, Span

VERSION = 2
_READABLE = (1, 2)
"""Version 1 has no questions."""
_REPORTS_KEPT = 50


def report_file(command: Sequence[str], cwd: Path) -> Path:
    """One file for each script or module, whatever its arguments. It may not exist."""
    entry = f"{os.path.realpath(cwd)} -m {command[1]}" if command[0] == "-m" else os.path.realpath(cwd / command[0])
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
        return _report(record["report"], {key: b64decode(text) for key, text in record["contents"].items()})
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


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


def _report(record: Any, contents: Mapping[str, bytes]) -> Report:
    findings = tuple(_finding(each, contents) for each in record["findings"])
    sources = {Path(path): contents[key] for path, key in record["sources"].items()}
    spans = (span for each in findings for span in (each.culprit, *(related.span for related in each.related)))
    if any(span.file not in sources for span in spans):
        raise ValueError("a finding without its source")
    changes = _changes(record["changes"], contents)
    return Report(record["outcome"], record["sandbox"], findings, changes, sources=sources)


def _finding(record: Any, contents: Mapping[str, bytes]) -> Finding:
    repairs = tuple(_repair(each, contents) for each in record["repairs"])
    asked = record.get("question") or None
    return Finding(
        kind=_among(KINDS, record["kind"]),
        message=str(record["message"]),
        detail=str(record["detail"]),
        culprit=_span(record["culprit"]),
        culprit_note=str(record["culprit_note"]),
        related=tuple(Related(str(each["role"]), _span(each["span"]), str(each["note"])) for each in record["related"]),
        repairs=repairs,
        refused=tuple(Refusal(str(each["title"]), str(each["reason"])) for each in record["refused"]),
        picked=_among([*range(len(repairs) or 1), *([None] if asked else [])], record["picked"]),
        question=asked and Question(str(asked["text"]), str(asked["difference"]), tuple(map(str, asked["unwritten"]))),
    )


def _repair(record: Any, contents: Mapping[str, bytes]) -> Repair:
    return Repair(
        title=str(record["title"]),
        grade=_among(get_args(Grade), record["grade"]),
        assumes=str(record["assumes"]),
        evidence=tuple(map(str, record["evidence"])),
        changes=_changes(record["changes"], contents),
        choice=str(record["choice"]),
    )


def _changes(records: Any, contents: Mapping[str, bytes]) -> tuple[FileChange, ...]:
    return tuple(FileChange(Path(each["path"]), contents[each["before"]], contents[each["after"]]) for each in records)


def _span(record: Any) -> Span:
    return Span(Path(record["file"]), *(int(record[key]) for key in ("line", "column", "end_line", "end_column")))


def _among(choices: Sequence[object], value: Any) -> Any:
    if value not in choices:
        raise ValueError(value)
    return value
