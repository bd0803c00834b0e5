"""Gives every run the same standard input.

A pipe can be read only once, and it may be meant for someone else: our own question, or the shell loop around us. So
a run is first shown a copy of its beginning, and we take from the pipe only once a run has read that.
"""

from __future__ import annotations

import ctypes
import os
import select
import socket
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from autofix.model.job import InputError

MOST_BYTES = 256 << 20
_SAMPLE_BYTES, _CHUNK_BYTES = 512, 64 * 1024
_POLL_SECONDS = 0.02
_TEE_NONBLOCK = 2


def replayable(descriptor: int) -> ReplayedInput | None:
    """None for a terminal or any other device, which is never read."""
    with suppress(OSError):
        mode = os.fstat(descriptor).st_mode
        if os.name == "posix" and (stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            return ReplayedInput(descriptor)
    return None


class ReplayedInput:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._mode = os.fstat(descriptor).st_mode
        self._start = os.lseek(descriptor, 0, os.SEEK_CUR) if stat.S_ISREG(self._mode) else 0
        self._kept = bytearray()
        self._lock = threading.Lock()
        self._is_over = False
        self._problem = ""
        self.was_read = False
        self.is_awaited = False

    def unread_line(self) -> bytes:
        """Where the system has no way to look at a pipe without taking from it, what we took."""
        return b"".join(self._kept.partition(b"\n")[:2])

    def check(self) -> None:
        if self._problem:
            raise InputError(self._problem)

    @contextmanager
    def opened(self) -> Iterator[int]:
        with self._reopened() if self._can_reopen() else self._piped() as descriptor:
            yield descriptor

    def _can_reopen(self) -> bool:
        return sys.platform == "linux" and stat.S_ISREG(self._mode) and os.access(self._link, os.R_OK)

    @property
    def _link(self) -> str:
        return f"/proc/self/fd/{self._descriptor}"

    @contextmanager
    def _reopened(self) -> Iterator[int]:
        """The file itself, with a position of its own, so that the script can seek."""
        with open(self._link, "rb", buffering=0) as file:
            file.seek(self._start)
            yield file.fileno()
            self.was_read |= file.tell() != self._start

    @contextmanager
    def _piped(self) -> Iterator[int]:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        ended = threading.Event()
        feeder = threading.Thread(target=self._feed, args=(reader, writer, ended), daemon=True)
        feeder.start()
        try:
            yield reader
        finally:
            ended.set()
            feeder.join()
            os.close(reader)

    def _feed(self, reader: int, writer: int, ended: threading.Event) -> None:
        try:
            position = 0 if self.was_read else self._offer_sample(reader, writer, ended)
            while self.was_read and (chunk := self._wait_for(lambda: self._at(position), ended)):  # noqa: B023
                if _is_ready(writer, select.POLLOUT, _POLL_SECONDS):
                    with suppress(BlockingIOError):
                        position += os.write(writer, chunk)
        except OSError as error:
            # Input that cannot be read at all, such as one opened for writing, is no input.
            if self.was_read:
                self._problem = f"Cannot read standard input: {error.strerror}."
        finally:
            os.close(writer)

    def _offer_sample(self, reader: int, writer: int, ended: threading.Event) -> int:
        """Returns once the run has read from it, or has ended."""
        sample = self._wait_for(self._sample, ended)
        os.write(writer, sample)
        while sample and not self.was_read:
            has_ended = ended.wait(_POLL_SECONDS)
            self.was_read |= _unread_bytes(reader) < len(sample)
            if has_ended:
                break
        return len(sample)

    def _wait_for(self, attempt: Callable[[], bytes | None], ended: threading.Event) -> bytes:
        while not ended.is_set():
            with self._lock, suppress(BlockingIOError):
                chunk = attempt()
                self.is_awaited = chunk is None
                if chunk is not None:
                    return chunk
            _is_ready(self._descriptor, select.POLLIN, _POLL_SECONDS)
        return b""

    def _sample(self) -> bytes | None:
        if not self._kept and (stat.S_ISSOCK(self._mode) or (sys.platform == "linux" and stat.S_ISFIFO(self._mode))):
            with suppress(OSError):
                return _peek(self._descriptor, self._mode) if _is_ready(self._descriptor, select.POLLIN) else None
        chunk = self._at(0)
        return chunk and chunk[:_SAMPLE_BYTES]

    def _at(self, position: int) -> bytes | None:
        """The input from there on: empty at its end, and None where it has yet to come."""
        if stat.S_ISREG(self._mode):
            return os.pread(self._descriptor, _CHUNK_BYTES, self._start + position)
        while len(self._kept) <= position and not self._is_over:
            if not _is_ready(self._descriptor, select.POLLIN):
                return None
            chunk = os.read(self._descriptor, _CHUNK_BYTES)
            self._kept += chunk
            if len(self._kept) > MOST_BYTES:
                self._problem = (
                    f"The script reads more than {MOST_BYTES >> 20} MiB from a pipe, which is the most that can be "
                    "kept for its other runs. Save the input in a file, and pass that with `< FILE`."
                )
            self._is_over = not chunk or bool(self._problem)
        return bytes(self._kept[position : position + _CHUNK_BYTES])


def _is_ready(descriptor: int, event: int, seconds: float = 0) -> bool:
    events = select.poll()
    events.register(descriptor, event)
    return bool(events.poll(1000 * seconds))


def _unread_bytes(pipe: int) -> int:
    import fcntl
    import termios

    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def _peek(descriptor: int, mode: int) -> bytes:
    """The beginning of what waits in a pipe or a socket, which stays there."""
    if stat.S_ISSOCK(mode):
        with socket.socket(fileno=os.dup(descriptor)) as connection:
            return connection.recv(_SAMPLE_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    reader, writer = os.pipe()
    with open(reader, "rb") as copy:
        size = ctypes.CDLL(None, use_errno=True).tee(descriptor, writer, ctypes.c_size_t(_SAMPLE_BYTES), _TEE_NONBLOCK)
        code = ctypes.get_errno()
        os.close(writer)
        if size < 0:
            raise OSError(code, os.strerror(code))
        return copy.read()
