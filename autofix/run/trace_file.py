"""The trace file: one rank's facts from every run, with paths that hold on another machine."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from autofix.model.job import InputError, Layer, Sources
from autofix.model.plan import Plan
from autofix.run.facts import Fact

VERSION = 2
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
"""What reading data of the wrong shape raises."""
_FORMAT = "autofix-trace"
_OPENING = f'{{"format": "{_FORMAT}"'.encode()
_GZIP = b"\x1f\x8b"
_MOST_BYTES = 256 * 2**20
_SOURCE = "$source"
_OBSERVING = frozenset(
    (
        "measure",
        "fault",
        "budget",
        "reach",
        "coast_until",
        "seeds",
        "watch",
        "snapshots",
        "repeats",
        "escapes",
        "outputs",
        "marked",
        "scopes",
    )
)
"""The fields of a plan that change only what is noted."""


@dataclass(frozen=True)
class Take:
    """One run, as the tracer wrote it down."""

    plan: str
    processes: list[list[Fact]]
    ending: str
    """How it ended, where the facts do not say."""


@dataclass(frozen=True)
class Recording:
    started: float
    """The same in all files of one job."""
    rank: int
    failed_ranks: list[int]
    sandbox: Layer | None
    """None for a real job, of which there is only one run."""
    takes: list[Take]
    sources: Sources
    version: int = VERSION

    def take_for(self, plan: Plan) -> Take | None:
        """The run that did to the script what this plan does, however closely it looked."""
        wanted = json.loads(plan_key(plan.as_json()))
        plans = [(json.loads(take.plan), take) for take in self.takes]
        alike = [(recorded, take) for recorded, take in plans if _effect(recorded) == _effect(wanted)]
        best = max(alike, key=lambda each: sum(each[0].get(key) == wanted[key] for key in wanted), default=None)
        return best[1] if best else None


def _effect(plan: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in plan.items() if value and key not in _OBSERVING} | (
        {} if plan.get("births") is None else {"births": plan["births"]}
    )


def plan_key(plan: Mapping[str, object]) -> str:
    return json.dumps(plan, sort_keys=True)


def rank_file(path: Path, rank: int) -> Path:
    return path.with_name(f"{path.stem}.rank{rank}{path.suffix}")


def family(path: Path) -> list[Path]:
    """The files that `trace -o path` has left."""
    ranked = re.compile(rf"{re.escape(path.stem)}\.rank\d+{re.escape(path.suffix)}")
    names = []
    with suppress(OSError):
        names = sorted(name for name in os.listdir(path.parent) if ranked.fullmatch(name))
    return [*([path] if os.path.lexists(path) else []), *(path.with_name(name) for name in names)]


def check_writable(path: Path) -> None:
    """Before the job runs, which may take hours."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Name the trace file to write.")
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise InputError(f"Cannot write {path}: {path.parent} is not a writable folder.")
    for earlier in family(path):
        check_replaceable(earlier)


def check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not _is_trace(path):
        raise InputError(f"{path} exists and is not a trace, so it is left alone. Choose another name.")


def save(recording: Recording, path: Path, cwd: Path) -> None:
    root = Path(os.path.commonpath([file.parent for file in recording.sources] or [cwd]))
    names = {str(file): file.relative_to(root).as_posix() for file in recording.sources}
    runs = [{**vars(take), "plan": json.loads(take.plan)} for take in recording.takes]
    document = {
        "format": _FORMAT,
        "version": VERSION,
        **{name: getattr(recording, name) for name in ("started", "rank", "failed_ranks", "sandbox")},
        "root": Path(os.path.relpath(root, cwd)).as_posix(),
        "sources": {names[str(file)]: _digest(content) for file, content in recording.sources.items()},
        "runs": _with_names(runs, names),
    }
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(gzip.compress(json.dumps(document).encode()))
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def load(path: Path, cwd: Path) -> tuple[Path, Recording]:
    """Of the latest job that was recorded under this name, the lowest rank that failed."""
    files = family(path)
    if not files:
        raise InputError(f"There is no trace {path}.")
    file, document = min(((file, _document(file)) for file in files), key=lambda each: _priority(*each))
    try:
        paths, sources = _find_sources(file, document["root"], document["sources"], cwd)
        runs = _with_paths(document["runs"], paths)
        takes = [Take(plan_key(run["plan"]), run["processes"], run["ending"]) for run in runs]
        header = {name: document[name] for name in ("started", "rank", "failed_ranks", "sandbox", "version")}
    except MALFORMED as error:
        raise damaged(file) from error
    if header["sandbox"] not in (*get_args(Layer), None):
        raise damaged(file)
    return file, Recording(**header, takes=takes, sources=sources)


def damaged(path: Path) -> InputError:
    return InputError(f"The trace {path} is damaged. Copy it again, or record it again.")


def _priority(path: Path, document: dict[str, Any]) -> tuple[float, bool, int]:
    try:
        return -document["started"], document["rank"] not in document["failed_ranks"], int(document["rank"])
    except MALFORMED as error:
        raise damaged(path) from error


def _is_trace(path: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error):
        if path.is_file():
            with gzip.open(path) as file:
                return file.read(len(_OPENING)) == _OPENING
    return False


def _document(path: Path) -> dict[str, Any]:
    foreign = InputError(f"{path} is not a trace. Record one with `autofix trace -o FILE SCRIPT`.")
    try:
        if not path.is_file():
            raise foreign
        with path.open("rb") as raw:
            if raw.read(len(_GZIP)) != _GZIP:
                raise foreign
            raw.seek(0)
            with gzip.open(raw) as file:
                text = file.read(_MOST_BYTES + 1)
        if not text.startswith(_OPENING):
            raise foreign
        if len(text) > _MOST_BYTES:
            raise InputError(f"The trace {path} unpacks to more than {_MOST_BYTES >> 20} MiB, which is the limit.")
        document: dict[str, Any] = json.loads(text)
        version = int(document["version"])
    except (gzip.BadGzipFile, EOFError, zlib.error, *MALFORMED) as error:
        raise damaged(path) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if version > VERSION:
        raise InputError(f"The trace {path} has format version {version}, newer than {VERSION}. Upgrade autofix here.")
    return document


def _digest(content: bytes) -> str:
    # A checkout on another system may have other line ends, which move nothing.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _find_sources(trace: Path, root: str, digests: dict[str, str], cwd: Path) -> tuple[dict[str, Path], Sources]:
    """In the folder that stands to `cwd` as it did in the job, or else nearer to `cwd`."""
    objections = []
    for folder in _folders(Path(root).parts, cwd):
        paths = {name: Path(os.path.realpath(folder / name)) for name in digests}
        sources = {path: content for path in paths.values() if (content := _read(path)) is not None}
        missing = [path for path in paths.values() if path not in sources]
        changed = [path for name, path in paths.items() if path in sources and _digest(sources[path]) != digests[name]]
        if not missing and not changed:
            return paths, sources
        objections.append((len(missing), len(changed), [os.path.relpath(path, cwd) for path in missing or changed]))
    is_missing, _, names = min(objections, key=lambda each: each[:2])
    if is_missing:
        raise InputError(f"The trace {trace} needs {', '.join(names)}. Run this in your copy of the job's folder.")
    raise InputError(
        f"Not the source that {trace} was recorded from: {', '.join(names)}. Restore that version, or record again."
    )


def _folders(parts: Sequence[str], cwd: Path) -> Iterator[Path]:
    return (cwd.joinpath(*parts[start:]) for start in range(len(parts) + 1))


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_file():
            return path.read_bytes()
    return None


def _with_names(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_names(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_names(each, names) for each in value]
    return {_SOURCE: names[value]} if isinstance(value, str) and value in names else value


def _with_paths(value: Any, paths: Mapping[str, Path]) -> Any:
    if isinstance(value, dict):
        if _SOURCE in value:
            return str(paths[value[_SOURCE]])
        return {key: _with_paths(each, paths) for key, each in value.items()}
    return [_with_paths(each, paths) for each in value] if isinstance(value, list) else value
