"""A run's own checkout, outside the user's. Its index says which tree it holds."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from loopdev.errors import BadInput
from loopdev.workspace import paths
from loopdev.workspace.git import Git, GitError
from loopdev.workspace.source import Source

_LOCK = ".loopdev-lock"


def home() -> Path:
    return (platformdirs.user_state_path("loopdev") / "worktrees").resolve()


@dataclass(frozen=True)
class Worktree:
    root: Path
    git: Git

    @classmethod
    @contextmanager
    def open(cls, repository: Git, commit: str, name: str) -> Iterator["Worktree"]:
        """A detached worktree for the length of the block. Whatever matters is in commits by then."""
        folder = home() / f"{name}-{hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:6]}"
        # Some projects' tests rely on the name of the folder that they are in.
        root = folder / repository.root.name
        worktree, lock = cls(root, Git(root)), FileLock(folder / _LOCK, timeout=1)
        problem = "cannot make a worktree: {}. Make room, or point XDG_STATE_HOME at a writable folder."
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except OSError as error:
            raise BadInput(f"{root} is in use." if isinstance(error, Timeout) else problem.format(error)) from None
        try:
            try:
                with _turn(repository):
                    repository("worktree", "add", "--quiet", "--force", "--detach", str(root), commit)
            except (GitError, OSError) as error:
                raise BadInput(problem.format(error)) from None
            yield worktree
        finally:
            worktree.remove(repository)
            lock.release()

    @classmethod
    def left_behind(cls, repository: Git) -> list["Worktree"]:
        """The repository's worktrees that loopdev made, and that no living loopdev holds."""
        ours = (root for root in repository.checkouts() if root.parent.parent == home())
        return [cls(root, Git(root)) for root in ours if not _is_held(root.parent)]

    @property
    def environment(self) -> Path:
        """A place for packages that goes when the worktree does."""
        return self.root.with_name(".loopdev-packages")

    def remove(self, repository: Git) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        with _turn(repository):
            repository.succeeds("worktree", "remove", "--force", "--force", str(self.root))
        shutil.rmtree(self.root.parent, ignore_errors=True)

    def holds_own_work(self) -> bool:
        """Whether it has edits or commits that exist nowhere else. loopdev's own attempts never count."""
        if not (self.root / ".git").exists():
            return False
        try:
            edited = self.git("ls-files", "--modified", "--others", "--exclude-standard", "--exclude=__pycache__")
            return bool(edited) or not self.git("for-each-ref", "--count=1", "--contains", "HEAD")
        except GitError:
            return True

    def read(self, path: str) -> Source:
        """A file that does not exist reads as empty."""
        return Source.read(paths.inside(self.root, path))

    def write(self, files: dict[str, bytes | None]) -> str:
        """Write files, deleting those that are None, and return the tree that results."""
        for path, data in files.items():
            target = paths.inside(self.root, path)
            if data is None:
                target.unlink(missing_ok=True)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
        # Only these paths: whatever else is lying here was left by a test.
        self.git("update-index", "--add", "--remove", "--", *files)
        return self.tree()

    def tree(self) -> str:
        return self.git.text("write-tree")

    def switch(self, tree: str) -> None:
        """Hold exactly `tree`, and nothing that a test or a tool changed or left behind."""
        self.git("read-tree", "--reset", "-u", tree)
        self.git("clean", "-ffdxq")


def _is_held(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _turn(repository: Git) -> FileLock:
    """git fails to list worktrees while another git has one half made, so our runs take turns."""
    return FileLock(home() / f".{hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:16]}.lock")
