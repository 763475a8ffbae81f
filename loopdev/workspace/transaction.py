"""Changing several files of a checkout: all of them, or none."""

import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class File:
    """`mode` is as stat gives it. The `data` of a link is where it points."""

    data: bytes
    mode: int

    @classmethod
    def read(cls, path: Path) -> "File | None":
        """None where there is no file or link."""
        if path.is_symlink():
            return cls(os.fsencode(path.readlink()), stat.S_IFLNK)
        return cls(path.read_bytes(), path.stat().st_mode) if path.is_file() else None

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def create(self, path: Path) -> None:
        """Nobody else can read it before it has its mode."""
        if self.is_link:
            path.symlink_to(os.fsdecode(self.data))
            return
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(self.data)
            file.flush()
            os.fsync(file.fileno())
        path.chmod(stat.S_IMODE(self.mode))


def apply(root: Path, files: Mapping[str, File | None]) -> None:
    """None deletes a file. If this raises, the checkout is as it was.

    Everything that needs room is written first, with a copy of each old file. After that there are only renames.
    """
    with tempfile.TemporaryDirectory(prefix=".loopdev-", dir=root) as name, ExitStack() as undo:
        staging = Path(name)
        (staging / ".gitignore").write_text("*\n")
        # Deletions first, since a folder may take the place of a file, or a file that of a folder.
        order = [(root / path, files[path]) for path in sorted(files, key=lambda path: files[path] is not None)]
        for number, (target, new) in enumerate(order):
            for kind, file in (("old", File.read(target)), ("new", new)):
                if file:
                    file.create(staging / f"{kind}{number}")
                    _copy_owner(target, staging / f"{kind}{number}")
        for number, (target, new) in enumerate(order):
            old = staging / f"old{number}"
            undo.callback(_put, old if os.path.lexists(old) else None, target, root)
            _put(staging / f"new{number}" if new else None, target, root)
        undo.pop_all()


def _put(source: Path | None, target: Path, root: Path) -> None:
    if source:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
        return
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        target.unlink()
    with suppress(OSError):  # at the first folder that is not empty
        for folder in target.relative_to(root).parents[:-1]:
            (root / folder).rmdir()


def _copy_owner(old: Path, new: Path) -> None:
    """The owner, which matters where root works in somebody's checkout."""
    with suppress(OSError):
        os.chown(new, old.lstat().st_uid, old.lstat().st_gid, follow_symlinks=False)
