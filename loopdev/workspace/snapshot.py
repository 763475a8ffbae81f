"""A checkout as a tree. It holds the changes that `git status` shows, and no others.

So what a sparse checkout leaves out is not deleted, and an edit behind skip-worktree or assume-unchanged stays private.
"""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from loopdev import leaks
from loopdev.workspace.filters import Filters
from loopdev.workspace.git import WHOLE_TREE, Git
from loopdev.workspace.paths import is_credential


@dataclass(frozen=True)
class Snapshot:
    """`staged` paths are as the index has them, and `unstaged` ones, new files among them, as the checkout does."""

    git: Git
    staged: tuple[str, ...]
    unstaged: tuple[str, ...]

    @classmethod
    def of(cls, git: Git, also: Iterable[str] = ()) -> "Snapshot":
        """Writes nothing. `also` names files that git ignores."""
        rows = [(row[:2], row[3:]) for row in git.fields("status", "--porcelain", "--no-renames", "-z")]
        shows_new_files = any(state == "??" for state, _ in rows)
        new = [path for path in git.untracked() if not path.endswith("/")] if shows_new_files else []
        staged = (path for state, path in rows if state[1] == " ")
        edited = (path for state, path in rows if state[1] not in " ?")
        return cls(git, tuple(staged), tuple(dict.fromkeys((*edited, *new, *also))))

    @property
    def paths(self) -> list[str]:
        return sorted({*self.staged, *self.unstaged})

    def tree(self, instead: Mapping[str, bytes | None] = {}) -> str:
        """`instead` gives other contents for some paths, or None for HEAD's. Their own never enter the repository."""
        git = self.git.using(*WHOLE_TREE)
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git("update-index", "-z", "--index-info", env=index, stdin=git("ls-files", "--stage", "-z"))
            listed = os.fsencode("".join(f"{path}\0" for path in self.unstaged if path not in instead))
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", env=index, stdin=listed)
            if instead:
                git("update-index", "-z", "--index-info", env=index, stdin=self._entries(instead))
            return git.text("write-tree", env=index)

    def _entries(self, instead: Mapping[str, bytes | None]) -> bytes:
        committed, lines = self.git.entries("HEAD"), []
        absent = "0", "0" * len(self.git.commit_of("HEAD"))
        for path, data in instead.items():
            mode, name = committed.get(path, absent)
            if data is not None:
                name = self.git.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
                if path not in committed:
                    mode = "100755" if os.access(self.git.root / path, os.X_OK) else "100644"
            lines.append(f"{mode} {name}\t{path}\0")
        return os.fsencode("".join(lines))

    def credentials(self) -> list[str]:
        """The paths that hold secrets by their name. Deleting such a file hides nothing."""
        return [path for path in self.paths if is_credential(path) and os.path.lexists(self.git.root / path)]

    def with_secrets(self) -> dict[str, int]:
        """The other files that hold a secret which HEAD's version does not, each with the line of the first."""
        found = {}
        for path in self.paths:
            if (file := self.git.root / path).is_file() and not file.is_symlink() and not is_credential(path):
                secrets = [value for _, value in leaks.in_file(file)]
                old = self.git.blob(f"HEAD:{path}") if secrets and self.git.has(f"HEAD:{path}") else b""
                new = [value for value in secrets if value not in leaks.as_ascii(old)]
                if new and not self._is_filtered_out(path, new):
                    found[path] = leaks.as_ascii(file.read_bytes()).partition(new[0])[0].count("\n") + 1
        return found

    def _is_filtered_out(self, path: str, secrets: Iterable[str]) -> bool:
        """Whether its clean filter keeps them out of git. That is tried with a scratch folder for the objects."""
        if not Filters(self.git).of([path]):
            return False
        with tempfile.TemporaryDirectory() as scratch:
            apart = {"GIT_OBJECT_DIRECTORY": scratch}
            stored = self.git("cat-file", "blob", self.git.text("hash-object", "-w", "--", path, env=apart), env=apart)
        return all(secret not in leaks.as_ascii(stored) for secret in secrets)
