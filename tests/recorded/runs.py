"""Runs of a few shapes, stored as the tracer wrote them, so that the engine can be tested without torch.

After a change to the tracer, to a plan or to the edits, record them again: `python -m tests.recorded.runs`
"""

import hashlib
import json
import lzma
import tempfile
from dataclasses import replace
from pathlib import Path

from autofix.engine.rounds import Rounds
from autofix.model.job import Access, Job, Options
from autofix.model.plan import Plan
from autofix.model.program import Files, Program
from autofix.run import facts
from autofix.run.runner import Runner
from autofix.run.sandbox import Sandbox
from tests.cases import CORPUS, PYTHON, Shape

NAMES = (
    "bootstrapped-target",
    "hoisted-beside-a-draw",
    "logits-shared-with-a-stepped-encoder",
    "state-returned-by-step",
    "two-lists-never-cleared",
    "window-sum-beside-a-state",
)
SCRIPT = Path("/project/train.py")


def _file(name):
    return Path(__file__).with_name(f"{name}.json.xz")


def _source(name):
    return Shape(CORPUS / "shapes" / f"{name}.py").broken.encode()


def _key(source, plan, script):
    asked = json.dumps([source.decode(), plan.as_json()], sort_keys=True).replace(str(script), str(SCRIPT))
    return hashlib.sha256(asked.encode()).hexdigest()[:16]


class Replayed:
    """Stands where the runner does. These shapes are seeded, so a repeated run is the same run."""

    has_room, count = False, 0

    def __init__(self, name):
        self._takes = json.loads(lzma.decompress(_file(name).read_bytes()))
        self._done = {}
        self.program = Program(Files({SCRIPT: _source(name)}))

    def begin(self, program, plan):
        pass

    def run(self, program, plan, attempt=0, give_up=None):
        key = _key(program.read(SCRIPT), plan, SCRIPT)
        assert key in self._takes, "this run is not recorded: python -m tests.recorded.runs"
        if key not in self._done:
            processes, fields = self._takes[key]
            self._done[key] = replace(facts.read_run(processes, program.read, None), **fields)
        return self._done[key]

    def mend(self, picks=()):
        rounds = Rounds(self, Options(), lambda message: None)
        return rounds.mend(self.program, self.run(self.program, Plan()), dict(picks))


class _Recording(Runner):
    has_room = False

    def __init__(self, sandbox, script):
        super().__init__(sandbox, Options())
        self.takes, self._script, self._latest = {}, script, None

    def _read(self, program, process):
        self._latest = facts.load(process.facts)
        return super()._read(program, process)

    def run(self, program, plan, attempt=0, give_up=None):
        run, key = super().run(program, plan, attempt), _key(program.read(self._script), plan, self._script)
        fields = {"ending": run.ending, "stdout": run.stdout, "stderr": run.error_line}
        self.takes.setdefault(key, (self._latest, fields))
        return run


def _answer_all(rounds, program, run, picks):
    chain = rounds.mend(program, run, picks)
    for answer in range(len(chain[-1].decision.written) if chain[-1].is_open else 0):
        _answer_all(rounds, program, run, {**picks, len(chain) - 1: answer})


def record(name, folder):
    script = folder / SCRIPT.name
    script.write_bytes(_source(name))
    with Sandbox(Job((script.name,), folder, PYTHON), Access()) as sandbox:
        runner, program = _Recording(sandbox, script), Program(Files({script: _source(name)}))
        _answer_all(Rounds(runner, Options(), lambda message: None), program, runner.run(program, Plan()), {})
    _file(name).write_bytes(lzma.compress(json.dumps(runner.takes).replace(str(script), str(SCRIPT)).encode()))


if __name__ == "__main__":
    for shape in NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            record(shape, Path(scratch).resolve())
