"""The other ranks of a distributed job, each of which has a recorder of its own."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from autofix.model.job import InputError

_RELAY = Path(__file__).parents[1] / "guest" / "tracer" / "relay.py"
_RANK_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_START_SECONDS = 300
_POLL_SECONDS = 0.1


class Peers:
    """A recorder that has the whole job to itself."""

    rank: int | None = None

    def exchange(self, value: Any) -> list[Any]:
        """Wait for every rank to call this, and return their values in order."""
        return [value]

    def alarm(self, ring: bool) -> bool:
        """Whether any rank has rung since the last exchange."""
        return ring


class _Ranks(Peers):
    def __init__(self, rank: int, size: int, relay: subprocess.Popen[str], errors: IO[bytes]) -> None:
        self.rank, self._size = rank, size
        self._relay, self._errors = relay, errors
        self._round = -1

    def exchange(self, value: Any) -> list[Any]:
        self._round += 1
        self._ask("set", f"{self._round}/{self.rank}", json.dumps(value))
        return [json.loads(self._ask("get", f"{self._round}/{rank}")) for rank in range(self._size)]

    def alarm(self, ring: bool) -> bool:
        return bool(self._ask("add", f"{self._round}/alarm", int(ring)))

    def leave(self) -> None:
        """Rank 0 may be the one that holds the store, and a launcher ends every rank when one exits with an error."""
        deadline = time.monotonic() + _START_SECONDS
        with suppress(InputError):
            left = self._ask("add", "left", 1)
            while left < self._size and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                left = self._ask("add", "left", 0)

    def _ask(self, *request: object) -> Any:
        assert self._relay.stdin and self._relay.stdout
        with suppress(OSError, ValueError):
            print(json.dumps(request), file=self._relay.stdin, flush=True)
            return json.loads(self._relay.stdout.readline())
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").splitlines()
        cause = next((line for line in reversed(lines) if "Error" in line), "no answer")
        raise InputError(f"Rank {self.rank} cannot reach the other ranks through MASTER_ADDR and MASTER_PORT: {cause}")


@contextmanager
def join_peers(python: Path, timeout: float) -> Iterator[Peers]:
    """Under a launcher, this also points the environment at a rendezvous that every run can use."""
    place = _place_in_job()
    if place is None:
        yield Peers()
        return
    rank, size = place
    with tempfile.TemporaryFile() as errors, _relay(python, timeout, rank, size, errors) as relay:
        ranks = _Ranks(rank, size, relay, errors)
        # The launcher's store would still hold the first run's addresses in the second, so each run makes its own.
        port = ranks.exchange(_free_port() if rank == 0 else None)[0]
        os.environ.update(MASTER_PORT=str(port), TORCHELASTIC_USE_AGENT_STORE="False")
        yield ranks
        ranks.leave()


@contextmanager
def _relay(python: Path, timeout: float, rank: int, size: int, errors: IO[bytes]) -> Iterator[subprocess.Popen[str]]:
    try:
        relay = subprocess.Popen(
            [python, "-B", _RELAY, str(timeout + _START_SECONDS)],
            env={**os.environ, "RANK": str(rank), "WORLD_SIZE": str(size)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
    except OSError as error:
        raise InputError(f"{python} cannot be run: {error.strerror}.") from error
    try:
        yield relay
    finally:
        relay.kill()
        relay.communicate()


def _place_in_job() -> tuple[int, int] | None:
    for names in _RANK_VARIABLES:
        rank, size = (os.environ.get(name, "") for name in names)
        if not (rank and size):
            continue
        if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
            raise InputError(f"{names[0]}={rank} and {names[1]}={size} do not name a rank of a job.")
        if os.environ.get("MASTER_ADDR") and os.environ.get("MASTER_PORT"):
            return int(rank), int(size)
        if int(size) > 1:
            raise InputError(
                f"This is rank {rank} of {size}, by {names[0]} and {names[1]}. "
                "Export MASTER_ADDR and MASTER_PORT, so that the ranks can agree on their runs."
            )
    return None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])
