"""What a confined command sees of the repository: its history, and neither its configuration nor its keys."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HISTORY = ("objects", "refs", "packed-refs", "shallow", "info")


def history(git_folder: Path) -> list[Path]:
    """The parts of a repository's git folder that `git log` and `git diff` need in a worktree."""
    return [git_folder / name for name in (*_HISTORY, "HEAD", "worktrees")]


@contextmanager
def redirected(folder: Path) -> Iterator[tuple[Path, ...]]:
    """For the block, a worktree's `.git` names a git folder with no configuration, which the command must get to read.

    A sandbox without mounts can refuse a file but not hide it, and git gives up on settings that it is refused.
    loopdev's own git never reads that `.git`, and it is put back whatever the command did to it.
    """
    if not (pointer := folder / ".git").is_file():
        yield ()
        return
    original = pointer.read_bytes()
    own = folder / original.decode(errors="surrogateescape").removeprefix("gitdir:").strip()
    with tempfile.TemporaryDirectory(prefix="loopdev-git-") as name:
        for part in _HISTORY:
            Path(name, part).symlink_to(own.parent.parent / part)
        for part in ("HEAD", "index"):
            with suppress(FileNotFoundError):
                shutil.copy2(own / part, name)
        try:
            pointer.write_text(f"gitdir: {name}\n")
            yield (Path(name),)
        finally:
            shutil.rmtree(pointer, ignore_errors=True)
            pointer.unlink(missing_ok=True)
            pointer.write_bytes(original)
