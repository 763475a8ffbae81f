"""The one place that starts programs."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, TypeVar

from loopdev import posix
from loopdev.posix import Command
from loopdev.workspace import watchdog

MAX_OUTPUT = 64_000_000
WIND_DOWN = 2  # seconds for a second thread to end its programs

T = TypeVar("T")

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


class SecondThread:
    """Does its tasks in turn, for the length of a block. When that ends, as on Ctrl-C, so do the tasks' programs.

    A task that computes without end is left behind, where a ThreadPoolExecutor would keep loopdev from exiting.
    """

    def __init__(self) -> None:
        self._tasks = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()
        self._called_off = threading.Event()
        self._worker = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> "SecondThread":
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._called_off.set()
        self._tasks.put(None)
        self._worker.join(WIND_DOWN)

    def submit(self, task: Callable[[], T]) -> Future[T]:
        self._tasks.put((task, future := Future[T]()))
        return future

    def _work(self) -> None:
        _thread.called_off = self._called_off
        for task, future in iter(self._tasks.get, None):
            if self._called_off.is_set():
                return
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)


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
