"""A worker's processes: one for each job, so that no job's fault or memory stays with the worker."""

import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from loopdev.workspace import process

log = logging.getLogger(__name__)

GRACE = 10  # seconds for one to end in order


@dataclass
class Children:
    """`variables` are added to the environment of each."""

    root: Path
    variables: Mapping[str, str]
    _deadlines: dict[str, float | None] = field(default_factory=dict)  # by name; None while it is to go on
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _closed: bool = False

    def run(self, name: str, *args: object) -> str | None:
        """Until it ends, with its lines in our log. How it died, unless it ended by itself or was told to."""
        with self._lock:
            if self._closed:
                return None
            self._deadlines[name] = None
        command = [sys.executable, "-P", "-m", "loopdev", *map(str, args)]
        try:
            with (
                tempfile.NamedTemporaryFile() as out,
                Path(out.name).open("rb") as printed,
                process.started(
                    command, self.root, {**os.environ, **self.variables}, None, out.file, out.file
                ) as child,
            ):
                last, rest = "", b""
                while True:
                    over = self._is_over(name, child)
                    *whole, rest = (rest + printed.read()).split(b"\n")
                    for last in (line.decode(errors="replace") for line in whole):
                        log.info("%s: %s", name, last)
                    if over:
                        told = self._deadlines[name] is not None
                        return (
                            None if told or not child.returncode else f"exit {child.returncode}, after: {last[-300:]}"
                        )
        except OSError as error:
            return str(error)
        finally:
            with self._lock:
                del self._deadlines[name]

    def stop(self, name: str) -> None:
        with self._lock:
            if self._deadlines.get(name, 0) is None:
                self._deadlines[name] = 0

    def close(self) -> None:
        """Stop them all, start no other, and wait."""
        with self._lock:
            self._closed, names = True, list(self._deadlines)
        for name in names:
            self.stop(name)
        while self._deadlines:
            time.sleep(0.05)

    def _is_over(self, name: str, child: subprocess.Popen[bytes]) -> bool:
        if self._deadlines[name] == 0:
            self._deadlines[name] = time.monotonic() + GRACE
            child.terminate()
        try:
            child.wait(0.1)
        except subprocess.TimeoutExpired:
            return (self._deadlines[name] or float("inf")) < time.monotonic()
        return True
