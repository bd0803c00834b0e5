"""The two ways to start a run: forks of a server on Linux, and new interpreters elsewhere."""

from __future__ import annotations

import json
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from autofix.guest.isolation.run import Run, entry_point
from autofix.model.job import InputError, Job, Layer
from autofix.run.sandbox._interpreter import ADVICE, Interpreter, start_failure
from autofix.run.sandbox._process import Keeper, Tail


class FreshLauncher:
    def __init__(self, job: Job, environment: dict[str, str], layer: Layer, scratch: Path) -> None:
        self._job = job
        self._purpose = "program" if job.is_program else "kept" if job.keeps_server else "script"
        self._environment = environment
        self._output = Tail()
        try:
            self._server = self._start_server(layer, scratch, stdout=self._output.writer, stderr=self._output.writer)
        except OSError as error:
            raise InputError(f"{job.python} cannot be run: {error.strerror}. {ADVICE}") from error
        finally:
            os.close(self._output.writer)

    def interpreter(self) -> Interpreter:
        """Blocks until torch is imported. Call it once."""
        python = self._job.python
        try:
            greeting = json.loads(self._greeting())
            if "error" not in greeting:
                return Interpreter(python, greeting["python"], greeting["torch"])
        except (ValueError, KeyError, TypeError):
            raise start_failure(python, self._output.text()) from None
        raise InputError(f"torch cannot be imported in {python} ({greeting['error']}). {ADVICE}")

    def launch(self, run: Run, stdin: int, stdout: int, stderr: int) -> Keeper:
        passed = [stdin] if os.name == "posix" else []
        streams = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
        keeper = self._spawn("portable:keep", run.folder, *map(str, passed), pass_fds=passed, **streams)
        lifeline = keeper.stdin
        assert lifeline

        def report() -> bytes:
            keeper.wait()
            lifeline.close()
            file = Path(run.part("exit"))
            return file.read_bytes() if file.exists() else b""

        return Keeper(report, lifeline.close)

    def close(self) -> None:
        self._server.kill()
        self._server.wait()

    def _start_server(self, layer: Layer, scratch: Path, **streams: int) -> subprocess.Popen[bytes]:
        return self._spawn("server:greet", self._purpose, stdin=subprocess.DEVNULL, **streams)

    def _greeting(self) -> str | bytes:
        self._server.wait()
        return next((line for line in reversed(self._output.text().splitlines()) if line.startswith("{")), "")

    def _spawn(self, target: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
        command = entry_point(str(self._job.python.absolute()), target, *arguments)
        # In its own session, Ctrl-C reaches the host alone, which then ends the runs in order.
        return subprocess.Popen(command, cwd=self._job.cwd, env=self._environment, start_new_session=True, **options)


class ForkLauncher(FreshLauncher):
    def launch(self, run: Run, stdin: int, stdout: int, stderr: int) -> Keeper:
        lifeline, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [os.fsencode(run.folder)], [theirs.fileno(), stdin, stdout, stderr])

        def report() -> bytes:
            with lifeline:
                return lifeline.recv(64)

        def stop() -> None:
            with suppress(OSError):
                lifeline.shutdown(socket.SHUT_WR)

        return Keeper(report, stop)

    def close(self) -> None:
        super().close()
        self._control.close()

    def _start_server(self, layer: Layer, scratch: Path, **streams: int) -> subprocess.Popen[bytes]:
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            arguments = (str(scratch), layer, str(theirs.fileno()), self._purpose)
            return self._spawn(
                "server:serve", *arguments, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], **streams
            )

    def _greeting(self) -> str | bytes:
        return self._control.recv(65536)
