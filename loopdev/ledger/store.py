"""Where a ledger's lines are kept."""

import os
from pathlib import Path
from typing import Protocol

from loopdev import posix


class Store(Protocol):
    def lines(self) -> list[bytes]:
        """Every line that was appended whole, in order."""

    def append(self, line: bytes) -> None:
        """Return only once the line would survive a power cut."""


class FileStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._end: int | None = None

    def lines(self) -> list[bytes]:
        # What follows the last newline is a write that never finished, so nothing was done on its strength.
        return self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []

    def append(self, line: bytes) -> None:
        new = not self.path.exists()
        if self._end is None:
            self._end = sum(len(whole) + 1 for whole in self.lines())
        with self.path.open("ab") as file:
            file.truncate(self._end)
            file.write(line + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._end += len(line) + 1
        if new:
            posix.sync_folder(self.path.parent)


class MemoryStore:
    """For a rehearsal, which must leave nothing."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def lines(self) -> list[bytes]:
        return list(self._lines)

    def append(self, line: bytes) -> None:
        self._lines.append(line)
