"""No program outlives the loopdev that started it, however loopdev dies.

Each child carries a mark in its environment, which its own children inherit. A small watcher holds the far end of a
pipe from us, and ends whatever is marked when the pipe closes without a farewell. That needs no help from us.
"""

import atexit
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from loopdev import posix

ROUNDS = 20  # of looking, since a program can start another while we look

_starting = threading.Lock()
_OURS = f"LOOPDEV_CHILD_{secrets.token_hex(8)}"  # in the name, so that a loopdev under a loopdev carries both


def mark() -> dict[str, str]:
    """For the environment of every child."""
    with _starting:
        _watcher()
    return {_OURS: "1"}


@contextmanager
def family() -> Iterator[dict[str, str]]:
    """A mark for one program. When the block ends, so does all that it started, in whatever group or session."""
    name = f"LOOPDEV_CHILD_{secrets.token_hex(8)}"
    try:
        yield {**mark(), name: "1"}
    finally:
        end(name)


def end(name: str) -> None:
    """With their groups, for the children that were started with an empty environment."""
    import psutil

    for _ in range(ROUNDS):
        marked = []
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                marked += [each, *each.children(recursive=True)] if name in each.environ() else []
        for each in marked:
            with suppress(psutil.Error):
                posix.end_group(each.pid)
                each.kill()
        if not marked:
            return


@cache
def _watcher() -> None:
    code = f"import sys; sys.path[:0] = {sys.path!a}; from {__name__} import end; end({_OURS!r})"
    command = posix.unless_told([sys.executable, "-I", "-c", code])
    watcher = posix.spawn(command, Path("/"), {}, subprocess.PIPE, subprocess.DEVNULL, subprocess.DEVNULL)
    atexit.register(_dismiss, watcher, os.getpid())


def _dismiss(watcher: subprocess.Popen[bytes], owner: int) -> None:
    """No farewell while a thread may still be starting a program."""
    if os.getpid() == owner:
        with suppress(OSError, subprocess.TimeoutExpired):
            watcher.communicate(b"done\n" if threading.active_count() == 1 else b"", timeout=0.5)
