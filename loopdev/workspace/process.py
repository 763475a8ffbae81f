"""The one place that starts programs."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from loopdev import posix
from loopdev.posix import Command
from loopdev.workspace import watchdog

MAX_OUTPUT = 64_000_000

_thread = threading.local()


@dataclass(frozen=True)
class Finished:
    """`stopped` says why the program has no exit code of its own: it did not start, or it hit a limit."""

    code: int | None
    stdout: bytes = b""
    stderr: bytes = b""
    stopped: str = ""

    @property
    def tail(self) -> str:
        """The end of what it printed, for an error message."""
        printed = (self.stdout[-2000:] + self.stderr[-2000:]).decode(errors="replace").strip()
        return "\n".join(filter(None, (self.stopped, printed))) or f"exit {self.code}"


def run(
    command: Command,
    cwd: Path,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    brief: bool = False,
) -> Finished:
    """Run a command without a shell. When this returns or raises, its whole process group is dead.

    If loopdev is killed, so is the command, unless it is `brief` and would leave a mess if it were cut short.
    """
    with tempfile.TemporaryFile() as feed, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        feed.write(stdin)
        feed.seek(0)
        try:
            with started(command, cwd, env, feed, out, err, brief=brief) as child:
                stopped = _wait(child, timeout, (out, err))
        except OSError as error:
            return Finished(None, stopped=f"cannot start {command[0]}: {error.strerror}")
        return Finished(None if stopped else child.returncode, _end_of(out), _end_of(err), stopped)


@contextmanager
def started(
    command: Command,
    cwd: Path,
    env: Mapping[str, str] | None,
    stdin: IO[bytes] | None,
    out: IO[bytes],
    err: IO[bytes],
    *,
    brief: bool = False,
) -> Iterator[subprocess.Popen[bytes]]:
    """A program that runs for as long as the block does."""
    marked = {**(os.environ if env is None else env), **({} if brief else watchdog.mark())}
    child = posix.spawn(command, cwd, marked, stdin or subprocess.DEVNULL, out, err)
    try:
        yield child
    finally:
        try:
            if child.poll() is None:  # git removes its lock files on this signal, and not on the next
                posix.end_group(child.pid, gently=True)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.2)
        finally:
            posix.end_group(child.pid)
            child.wait()


@contextmanager
def beside() -> Iterator[ThreadPoolExecutor]:
    """A second thread. When the block ends, as on Ctrl-C, so do the programs that it is running."""
    called_off = threading.Event()
    pool = ThreadPoolExecutor(1, initializer=setattr, initargs=(_thread, "called_off", called_off))
    try:
        yield pool
    finally:
        called_off.set()
        pool.shutdown(cancel_futures=True)


def _wait(child: subprocess.Popen[bytes], timeout: float, outputs: Sequence[IO[bytes]]) -> str:
    deadline = time.monotonic() + timeout
    while True:
        posix.wait_for(child, 0.1)
        if (called_off := getattr(_thread, "called_off", None)) and called_off.is_set():
            raise KeyboardInterrupt
        if sum(os.fstat(output.fileno()).st_size for output in outputs) > MAX_OUTPUT:
            return f"stopped after {MAX_OUTPUT // 10**6} MB of output"
        if child.returncode is not None:
            return ""
        if time.monotonic() > deadline:
            return f"stopped at its time limit of {timeout:.0f} s"


def _end_of(output: IO[bytes]) -> bytes:
    output.seek(max(0, os.fstat(output.fileno()).st_size - MAX_OUTPUT))
    return output.read()
