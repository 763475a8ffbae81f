"""`worktree: false`: the snapshot of the user's checkout, and bringing a loop's work into it or out again."""

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress

from loopdev.driver.acting.desk import REPORTS
from loopdev.errors import LoopdevError, Rejected
from loopdev.workspace import paths
from loopdev.workspace.git import Git
from loopdev.workspace.paths import ENV_FILES


class InTheWay(LoopdevError):
    def __init__(self, files: list[str]) -> None:
        super().__init__(", ".join(files[:5]) + f" and {len(files) - 5} more" * (len(files) > 5))


def snapshot(repository: Git, head: str) -> str:
    """A commit of the checkout as it stands, without its untracked .env files."""
    reports = (path for path in repository.fields("ls-files", "--others", "-z", "--", REPORTS) if path[-1] != "/")
    tree = repository.snapshot(leaving=ENV_FILES, also=reports)
    return head if tree == repository.tree_of(head) else repository.commit(tree, head, "The checkout, before a loop")


def bring(repository: Git, wanted: str, ours: Collection[str]) -> list[str]:
    """Make the files that differ among the commits `ours` as they are in `wanted`, and name those that it changed.

    It changes nothing if one is as none of them has it, since that is somebody's own work. The index is left alone,
    and after a crash it can be done again.
    """
    goal, versions = repository.entries(wanted), [repository.entries(commit) for commit in {wanted, *ours}]
    touched = sorted({path for version in versions for path, _ in goal.items() ^ version.items()})
    now = {path: _blob(repository, path) for path in touched}
    if theirs := [path for path in touched if all(now[path] != each.get(path, ("", ""))[1] for each in versions)]:
        raise InTheWay(theirs)
    stale = [path for path in touched if (_mode(repository, path), now[path]) != goal.get(path, ("", ""))]
    for path in (repository.root / each for each in stale if each not in goal):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(path.parent)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        repository("read-tree", wanted, env=index)
        listed = os.fsencode("".join(f"{path}\0" for path in stale if path in goal))
        repository("checkout-index", "--force", "-z", "--stdin", env=index, stdin=listed)
    return stale


def _blob(repository: Git, path: str) -> str | None:
    """Empty for a file that is not there, and None where a link or a folder is in its place."""
    if (link := repository.root / path).is_symlink():
        return repository.text("hash-object", "--stdin", stdin=os.fsencode(link.readlink()))
    try:
        return repository.text("hash-object", "--", path) if paths.inside(repository.root, path).exists() else ""
    except Rejected:
        return None


def _mode(repository: Git, path: str) -> str:
    if not os.path.lexists(file := repository.root / path):
        return ""
    return "120000" if file.is_symlink() else "100755" if file.stat().st_mode & 0o100 else "100644"
