"""The suite need not run again after an edit of a document that it never opened.

A file's access time tells, for any runner and whatever it starts.
"""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopdev.languages import registry
from loopdev.languages.test_runs import Place, TestRun
from loopdev.workspace import paths
from loopdev.workspace.git import Git

MAX_WATCHED = 200  # documents, those nearest the top first


@dataclass(frozen=True)
class Watch:
    root: Path
    documents: Sequence[str]
    tests: Sequence[str]  # a run reads these, so they show whether the file system keeps access times

    @classmethod
    def start(cls, root: Path, files: Collection[str]) -> "Watch":
        documents = sorted(filter(paths.is_prose, files), key=lambda path: path.count("/"))[:MAX_WATCHED]
        tests = list(filter(registry.is_test_module, files))[:20] if documents else []
        return cls(root, *([path for path in some if _forget_access(root / path)] for some in (documents, tests)))

    def unread(self) -> tuple[str, ...]:
        if not any(_access_time(self.root / path) for path in self.tests):
            return ()
        return tuple(path for path in self.documents if _access_time(self.root / path) == 0)


@dataclass(frozen=True)
class Remembered:
    """A whole run in which every test passed that does on the base."""

    tree: str
    watched: Sequence[Place]
    run: TestRun

    def stands_for(self, git: Git, tree: str, watched: Sequence[Place]) -> bool:
        """Whether `tree` differs only in the text of documents that the run did not open."""
        if tree == self.tree or watched != self.watched or not self.run.unread:
            return False
        changes = git.fields("diff", "--raw", "--no-renames", "-z", self.tree, tree)
        pairs = zip(changes[::2], changes[1::2], strict=True)
        return all(how.startswith(":100644 100644 ") and path in self.run.unread for how, path in pairs)


def _forget_access(file: Path) -> bool:
    with suppress(OSError):
        if not file.is_symlink():
            os.utime(file, ns=(0, file.stat().st_mtime_ns))
            return True
    return False


def _access_time(file: Path) -> int | None:
    with suppress(OSError):
        return file.lstat().st_atime_ns
    return None
