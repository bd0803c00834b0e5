"""Runs the engine on programs in a scratch folder, and judges a repair by what the repaired program prints."""

import math
import os
import re
import shutil
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from autofix.engine import Session
from autofix.files.parse import read_patch
from autofix.model.job import Access, Job, Options
from autofix.model.report import FileChange
from autofix.run.sandbox import Sandbox
from tests.servers import share_servers

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CORPUS = Path(__file__).parents[1] / "corpus"
PYTHON = Path(os.environ.get("AUTOFIX_TEST_PYTHON", sys.executable))
_NUMBER = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?")
_ENTRY = "entry.py"


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def spec(self):
        return tomllib.loads((self.folder / "case.toml").read_text())

    def diffs(self, which):
        return sorted((self.folder / which).glob("*.diff"))


def cases_in(name):
    return [Case(path.parent) for path in sorted((CORPUS / name).glob("*/case.toml"))]


@dataclass(frozen=True)
class Shape:
    path: Path

    @property
    def _expected(self):
        return self.path.read_text().splitlines()[0].removeprefix("# expect: ").split()

    @property
    def outcome(self):
        return self._expected[0] if self._expected[0] in ("healthy", "explained", "undecided") else "proposed"

    @property
    def kinds(self):
        return [kind for word in self._expected if word != self.outcome for kind in word.split(",")]

    @property
    def broken(self):
        return self._version(keep="#-", drop="#+")

    @property
    def right(self):
        return self._version(keep="#+", drop="#-")

    def _version(self, keep, drop):
        lines = (line for line in self.path.read_text().splitlines() if not line.endswith(drop))
        return "".join(line.removesuffix(keep).rstrip() + "\n" for line in lines)


SHAPES = [Shape(path) for path in sorted((CORPUS / "shapes").glob("*.py"))]


def answered(session, picks=()):
    """The report that proposes a repair, or one for each way to answer the questions."""
    report = session.propose(dict(picks))
    if report.outcome == "proposed" or (picks and report.outcome == "healthy"):
        yield report
    for answer in range(len(report.findings[-1].repairs) if report.outcome == "undecided" else 0):
        yield from answered(session, (*picks, (len(report.findings) - 1, answer)))


def require_right_repair(shape, bench):
    """The report, with the outcome that the shape expects and an answer that learns what its right program does."""
    session = bench.write(shape.broken)
    report = session.propose()
    told = [(each.kind, each.message, each.detail, each.refused, each.repairs) for each in report.findings]
    assert report.outcome == shape.outcome, told or report
    if shape.kinds:
        right = bench.output_of(shape.right)
        repairs = (answer for answer in answered(session) if same_figures(bench.output_after(answer.changes), right))
        assert shape.kinds in ([finding.kind for finding in answer.findings] for answer in repairs), told
    return report


def same_figures(ours, theirs):
    if _NUMBER.sub("#", ours).split() != _NUMBER.sub("#", theirs).split():
        return False
    pairs = zip(_NUMBER.findall(ours), _NUMBER.findall(theirs), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=1e-4, abs_tol=5e-6) for a, b in pairs)


class Bench:
    """One folder, in which programs take turns."""

    def __init__(self, folder, **options):
        share_servers()
        self.folder = folder.resolve()
        self._options = Options(**options)
        self._open = ExitStack()
        self._command = self._written = None
        self._outputs = {}

    def close(self):
        self._open.close()

    def load(self, case):
        self._clear()
        shutil.copytree(case.folder / "program", self.folder, dirs_exist_ok=True)
        return self._start(tuple(case.spec["run"]))

    def write(self, text):
        """The same text again keeps its session, and so the runs that were made of it."""
        files = {self.folder / _ENTRY: text.encode()}
        if not files == self._written == self._files():
            self._clear()
            (self.folder / _ENTRY).write_bytes(text.encode())
            self._start((_ENTRY,))
            self._written = files
        return self.session

    def verify(self, text, old, new):
        change = FileChange(self.folder / _ENTRY, text.encode(), text.replace(old, new).encode())
        return self.write(text).verify([change])

    def _files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def _clear(self):
        self._written = None
        for path in self.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _start(self, command):
        self._open.close()
        job, self._command = Job(command, self.folder, PYTHON), command
        self.session = self._open.enter_context(Session(job, self._options))
        self._plain = self._open.enter_context(Sandbox(job, Access()))
        return self.session

    def name(self, path):
        return path.relative_to(self.folder).as_posix()

    def changes(self, diff):
        return read_patch(diff.read_bytes(), self.folder, Path.read_bytes)

    def output(self, sources):
        """What the program prints with these files in place of its own. No version of it runs twice."""
        version = self._command, frozenset({**self._files(), **sources}.items())
        if version not in self._outputs:
            process = self._plain.start(sources, {})
            ended = process.wait(300)
            process.close()
            assert ended.status == 0, ended.stderr
            self._outputs[version] = ended.stdout
        return self._outputs[version]

    def is_right(self, changes, case):
        """Whether the changed program prints what it does with one of the case's right patches."""
        patches = [self.changes(diff) for diff in case.diffs("right")]
        if _sources(changes) in map(_sources, patches):
            return True
        return any(same_figures(self.output_after(changes), self.output_after(patch)) for patch in patches)

    def output_of(self, text):
        return self.output({self.folder / _ENTRY: text.encode()})

    def output_after(self, changes):
        return self.output(_sources(changes))


def _sources(changes):
    return {change.path: change.after for change in changes}
