"""The runs of one job."""

from __future__ import annotations

import itertools
import os
import shutil
import stat
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from autofix.guest.isolation.cleanup import remove_tree
from autofix.guest.isolation.run import Run, mirror, within
from autofix.guest.isolation.shadow import GONE
from autofix.model.job import ABSENT, ON_DISK, Access, InputError, Job, Layer, Sources
from autofix.run.sandbox._environment import environment
from autofix.run.sandbox._interpreter import Interpreter, check_executable
from autofix.run.sandbox._kept import borrow_server
from autofix.run.sandbox._launchers import ForkLauncher, FreshLauncher
from autofix.run.sandbox._layers import choose_layer, is_supervised
from autofix.run.sandbox._process import Process, Streams
from autofix.run.sandbox._scratch import check_room, new_scratch, scratch_errors

_LAUNCHER = ForkLauncher if sys.platform.startswith("linux") else FreshLauncher
_PLENTY_OF_BYTES = 1 << 30


class Sandbox:
    """Runs a job any number of times, each time on its own throw-away view of the disk."""

    def __init__(self, job: Job, access: Access) -> None:
        _check(job, access)
        check_room()
        self.layer: Layer = choose_layer(access)
        self._job = job
        self._access = access
        self._numbers = itertools.count()
        self._runs: set[Process] = set()
        self._sweepers: list[threading.Thread] = []
        self._greeting: Interpreter | InputError | None = None
        self._greeting_lock = threading.Lock()
        self._lock = threading.RLock()
        self._closed = False
        self._scratch = new_scratch()
        try:
            launcher = borrow_server if job.keeps_server and _LAUNCHER is not FreshLauncher else _LAUNCHER
            variables = environment(access, self.layer, str(job.cwd), job.variables)
            self._launcher = launcher(job, variables, self.layer, self._scratch)
        except BaseException:
            remove_tree(str(self._scratch))
            raise

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def free_disk(self) -> int:
        return shutil.disk_usage(self._scratch).free

    @property
    def has_spare_disk(self) -> bool:
        return self.free_disk > _PLENTY_OF_BYTES

    def interpreter(self) -> Interpreter:
        """Blocks until torch is imported there."""
        with self._greeting_lock:
            if self._greeting is None:
                try:
                    self._greeting = self._launcher.interpreter()
                except InputError as error:
                    self._greeting = error
        if isinstance(self._greeting, InputError):
            raise self._greeting
        return self._greeting

    def start(
        self, sources: Sources, plan: Mapping[str, object], prepare: Callable[[Path], None] = lambda facts: None
    ) -> Process:
        """Start a run that sees `sources` in place of the files on disk.

        The tracer gets `plan`, and finds what `prepare` has put in the folder for its facts.
        """
        self.interpreter()
        with self._lock:
            if self._closed:
                raise RuntimeError("The sandbox is closed.")
            self._wait_for_room()
            with scratch_errors():
                run = self._describe({**self._job.unsaved, **sources}, plan)
                prepare(Path(run.part("facts")))
            streams = Streams(self._job.input)
            try:
                keeper = self._launcher.launch(run, streams.stdin, streams.stdout.writer, streams.stderr.writer)
            except BaseException:
                streams.close()
                raise
            finally:
                os.close(streams.stdout.writer)
                os.close(streams.stderr.writer)
            process = Process(Path(run.part("facts")), keeper, streams, self._discard)
            self._runs.add(process)
            return process

    def keep(self, folder: Path) -> Path:
        """Move a folder out of a run, to where it lasts as long as the sandbox."""
        return folder.rename(self._scratch / f"kept-{next(self._numbers)}")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in list(self._runs):
                process.close()
            self._launcher.close()
            for sweeper in self._sweepers:
                sweeper.join()
            remove_tree(str(self._scratch))

    def _wait_for_room(self) -> None:
        """Earlier runs are removed in the background, which is too late where room is short."""
        if not self.has_spare_disk:
            for sweeper in self._sweepers:
                sweeper.join()

    def _describe(self, sources: Sources, plan: Mapping[str, object]) -> Run:
        writable = [str((self._job.cwd / folder).resolve()) for folder in self._access.writable]
        hidden = [str(path) for path, content in sources.items() if content == ABSENT and os.path.lexists(path)]
        sources = {path: content for path, content in sources.items() if content not in (ABSENT, ON_DISK)}
        run = Run(
            folder=str(self._scratch / str(next(self._numbers))),
            layer=self.layer,
            command=list(self._job.command),
            cwd=str(self._job.cwd.resolve()),
            network=self._access.network,
            writable=writable,
            sources=[str(path) for path in sources],
            unmountable=[str(path) for path in sources if within(str(path), *writable) and not os.path.lexists(path)],
            plan=dict(plan),
            among_ranks=self._access.among_ranks and not self._access.network,
            supervised=is_supervised(self.layer, self._access),
            hidden=hidden,
            is_program=self._job.is_program,
            turn=self._job.turn,
        )
        run.write()
        for name in hidden:
            os.makedirs(os.path.join(mirror(run.part("gone"), name), GONE))
        for path, content in sources.items():
            _store(path, content, Path(run.stored(str(path))))
        return run

    def _discard(self, process: Process) -> None:
        with self._lock:
            if process not in self._runs:
                return
            self._runs.remove(process)
            folder = process.facts.parent
            with suppress(OSError):
                folder = folder.rename(folder.with_suffix(".old"))
            sweeper = threading.Thread(target=remove_tree, args=(str(folder),))
            sweeper.start()
            self._sweepers.append(sweeper)


def _store(path: Path, content: bytes, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(content)
    changed = time.time()
    with suppress(OSError):
        status = path.stat()
        copy.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRUSR)
        changed = max(changed, status.st_mtime)
    # Cached bytecode is trusted when the size and the whole second of the last change match.
    os.utime(copy, (changed, changed + 2))


def _check(job: Job, access: Access) -> None:
    if not job.cwd.is_dir():
        raise InputError(f"There is no folder {job.cwd} to run in.")
    if job.command in ((), ("-m",)):
        raise InputError("Name a script to run, or a module with -m MODULE.")
    if job.command[0] != "-m" and not job.is_program:
        script = job.cwd / job.command[0]
        if Path(os.path.realpath(script)) not in job.unsaved:
            if not os.path.exists(script):
                raise InputError(f"There is no script {job.command[0]} in {job.cwd}.")
            if not os.access(script, os.R_OK):
                raise InputError(f"The script {job.command[0]} is not readable.")
    check_executable(job.python)
    for folder in access.writable:
        if not (job.cwd / folder).is_dir():
            raise InputError(f"--writable needs a folder that exists, and {folder} is not one.")
