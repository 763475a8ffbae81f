"""A worker's processes: one for each job, so that no job's fault or memory stays with the worker."""

import logging
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from loopdev.workspace import process

log = logging.getLogger(__name__)

GRACE = 10  # seconds for one to end in order


@dataclass
class Children:
    """`variables` are added to the environment of each."""

    root: Path
    variables: Mapping[str, str]
    _stops: dict[str, threading.Event] = field(default_factory=dict)  # of those that run, by name
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _closed: bool = False

    def run(self, name: str, *args: object) -> str | None:
        """Until it ends, with its lines in our log. How it died, unless it ended by itself or was told to."""
        with self._lock:
            if self._closed:
                return None
            stop = self._stops[name] = threading.Event()
        command = [sys.executable, "-P", "-m", "loopdev", *map(str, args)]
        env, last = {**os.environ, **self.variables}, ""
        try:
            with (
                tempfile.NamedTemporaryFile() as out,
                Path(out.name).open("rb") as printed,
                process.started(command, self.root, env, None, out.file, out.file) as child,
            ):
                for last in _follow(child, printed, stop):
                    log.info("%s: %s", name, last)
                crashed = child.returncode and not stop.is_set()
                return f"exit {child.returncode}, after: {last[-300:]}" if crashed else None
        except OSError as error:
            return str(error)
        finally:
            with self._lock:
                del self._stops[name]

    def stop(self, name: str) -> None:
        if stop := self._stops.get(name):
            stop.set()

    def close(self) -> None:
        """Stop them all, start no other, and wait."""
        with self._lock:
            self._closed = True
            for stop in self._stops.values():
                stop.set()
        while self._stops:
            time.sleep(0.05)


def _follow(child: subprocess.Popen[bytes], printed: IO[bytes], stop: threading.Event) -> Iterator[str]:
    """Its lines as they come, until it ends. Once `stop` is set it is terminated, and has GRACE to end."""
    deadline, rest = math.inf, b""
    while child.returncode is None and time.monotonic() < deadline:
        if stop.is_set() and deadline == math.inf:
            deadline = time.monotonic() + GRACE
            child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.1)
        *whole, rest = (rest + printed.read()).split(b"\n")
        yield from (line.decode(errors="replace") for line in whole)
