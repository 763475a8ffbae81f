"""git's clean and smudge filters, such as nbstripout's and git-crypt's.

A filter may be a script of the project's, which a model can edit, and may keep a key in the git folder. So it only ever
runs in the user's checkout, and a worktree holds each file as git stores it. Git LFS alone also runs there.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from loopdev.workspace.git import LARGE_BYTES, Git, GitError

SAMPLES = 3  # of a filter's files, to learn whether it encrypts


@dataclass(frozen=True)
class Filters:
    """Those of the user's `repository`."""

    repository: Git

    @cached_property
    def drivers(self) -> frozenset[str]:
        keys = []
        with suppress(GitError):  # there is none
            keys = self.repository.fields("config", "-z", "--name-only", "--get-regexp", r"^filter\..+\.")
        return frozenset(key.removeprefix("filter.").rpartition(".")[0] for key in keys) - {"lfs"}

    @property
    def switched_off(self) -> tuple[str, ...]:
        """Flags for git."""
        settings = ("clean=", "smudge=", "process=", "required=false")
        return tuple(
            word for name in sorted(self.drivers) for each in settings for word in ("-c", f"filter.{name}.{each}")
        )

    def of(self, paths: Iterable[str]) -> dict[str, str]:
        """The driver of each path that has one."""
        if not self.drivers:
            return {}
        listed = os.fsencode("".join(f"{path}\0" for path in paths))
        fields = self.repository.text("check-attr", "-z", "--stdin", "filter", stdin=listed).split("\0")
        return {path: name for path, name in zip(fields[::3], fields[2::3], strict=False) if name in self.drivers}

    def cleaned(self, path: str, data: bytes) -> bytes:
        """As git would store it. Where that changes only line ends, they are left to the index, which knows better."""
        stored = self.repository.blob(
            self.repository.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
        )
        return data if stored == data.replace(b"\r\n", b"\n") else stored

    def smudged(self, tree: str, path: str) -> bytes:
        """As git would check it out."""
        return self.repository("cat-file", "--filters", f"{tree}:{path}")

    def encrypted(self, tree: str) -> list[str]:
        """The files whose filter stores something that cannot be read, and so cannot be edited, as the file."""
        sizes = self.repository.files(tree) if self.drivers else {}
        drivers = self.of(sizes)

        def encrypts(driver: str) -> bool:
            own = (path for path, name in drivers.items() if name == driver and 0 < sizes[path] <= LARGE_BYTES)
            return any(self._is_unreadable(tree, path) for path in islice(own, SAMPLES))

        encrypting = set(filter(encrypts, set(drivers.values())))
        return [path for path, name in drivers.items() if name in encrypting]

    def _is_unreadable(self, tree: str, path: str) -> bool:
        try:
            words = self.smudged(tree, path).split()
        except GitError:  # its key is missing
            return True
        stored = set(self.repository.blob(f"{tree}:{path}").split())
        return sum(word in stored for word in words) * 2 < len(words)
