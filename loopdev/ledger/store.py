"""Where a ledger's lines are kept."""

import json
import os
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Protocol

from loopdev import posix
from loopdev.errors import BadInput

MAX_BYTES = 500_000_000


def hide_from_tools(folder: Path) -> None:
    """Keep a run's files out of the project's commits and checks.

    Prettier reads only the topmost .gitignore, but it leaves out Markdown that has no pragma if a setting says so.
    """
    (folder / ".gitignore").write_text("*\n")
    (folder / ".prettierrc.yaml").write_text("parser: markdown\nrequirePragma: true\n")


class Store(Protocol):
    def lines(self) -> list[bytes]:
        """Every line that was appended whole, in order."""

    def append(self, line: bytes) -> None:
        """Return only once the line would survive a power cut. After an exception, it is as if nothing was written."""

    def confirm(self) -> None:
        """Before a side effect. A store that others share raises here if the run is no longer ours."""
        return


class MemoryStore(Store):
    """For a dry run or a replay, which must leave nothing."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def lines(self) -> list[bytes]:
        return list(self._lines)

    def append(self, line: bytes) -> None:
        self._lines.append(line)


class FileStore(Store):
    """The file is read once. Only one process at a time may append."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and path.stat().st_size > MAX_BYTES:
            raise BadInput(f"it is larger than {MAX_BYTES:,} bytes, the limit for a ledger.")
        self._lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
        unended = self._lines[-1] != b""
        if not unended:
            self._lines.pop()
        if self._lines and _is_torn(self._lines[-1], unended=unended):
            self._lines.pop()
        self._ends = list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    def lines(self) -> list[bytes]:
        return list(self._lines)

    def append(self, line: bytes) -> None:
        """Whatever the file has lost since it was read, as to `git clean -x`, is written again."""
        count, end = len(self._lines), self._ends[len(self._lines)]
        if not self.path.parent.exists():
            self.path.parent.mkdir(parents=True)
            hide_from_tools(self.path.parent)
        with self.path.open("ab") as file:
            size = os.fstat(file.fileno()).st_size
            if size >= end:
                file.truncate(end)
            elif size == end - 1:
                file.write(b"\n")
            else:
                file.truncate(0)
                file.writelines(each + b"\n" for each in self._lines)
            file.write(line + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if not size:
            for folder in self.path.parents[:4]:
                with suppress(PermissionError):
                    posix.sync_folder(folder)
        self._ends[count + 1 :] = [end + len(line) + 1]
        self._lines.append(line)


def _is_torn(line: bytes, *, unended: bool) -> bool:
    """A write that never finished, so that nothing was done on its strength. A power cut can leave zeros in one."""
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    # A reservation that has its newline was synced, and its request may have left.
    return unended or b"\0" in line or not line.startswith(b'{"event":"reserved"')
