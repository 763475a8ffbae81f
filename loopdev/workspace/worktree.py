"""A run's own checkout, outside the user's. Its index says which tree it holds."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from loopdev.errors import BadInput
from loopdev.workspace import paths
from loopdev.workspace.git import Git, GitError
from loopdev.workspace.source import Source


@dataclass(frozen=True)
class Worktree:
    root: Path
    git: Git

    @classmethod
    @contextmanager
    def open(cls, repository: Git, commit: str, name: str) -> Iterator["Worktree"]:
        """A detached worktree for the length of the block. Whatever matters is in commits by then."""
        folder = (platformdirs.user_state_path("loopdev") / "worktrees" / name).resolve()
        # Some projects' tests rely on the name of the folder that they are in.
        root = folder / repository.root.name
        try:
            try:
                repository("worktree", "add", "--quiet", "--detach", str(root), commit)
            except GitError as error:
                raise BadInput(f"cannot make a worktree: {error}. Point XDG_STATE_HOME at a writable folder.") from None
            yield cls(root, Git(root))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            repository.succeeds("worktree", "remove", "--force", str(root))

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
