"""Branch: where the best attempt is, and a ref for each of the others."""

import logging
import re
import unicodedata
from dataclasses import dataclass, field

from loopdev.ledger.ledger import Ledger
from loopdev.workspace.git import Git, GitError

log = logging.getLogger(__name__)


@dataclass
class Branch:
    """It is created at the first commit, and is checked out nowhere, so that the user can switch to it."""

    repository: Git
    ledger: Ledger
    feature: str
    base: str
    name: str | None = field(default=None, init=False)
    commit: str | None = field(default=None, init=False)

    def move(self, commit: str) -> None:
        wanted = f"feat/{slug(self.feature)}"
        if self.name is None:
            self.name = self.ledger.step("branch", lambda: self.repository.new_branch(wanted, commit), str)
            log.info("Branch: %s", self.name)
        elif not self._moved(commit):
            taken, self.name = self.name, self.repository.new_branch(wanted, commit)
            log.warning("Somebody is working on %s, so the run goes on in %s.", taken, self.name)
        self.commit = commit

    def keep(self, number: int, commit: str, *, move: bool) -> None:
        self.repository.move(f"refs/loopdev/{self.ledger.started.run}/{number}", commit)
        if move:
            self.move(commit)

    def _moved(self, commit: str) -> bool:
        """Not if somebody has checked it out or added to it."""
        ref = f"refs/heads/{self.name}"
        try:
            if (
                commit != self.commit
                and f"branch {ref}" in self.repository.text("worktree", "list", "--porcelain").splitlines()
            ):
                return False
            self.repository.move(ref, commit, expected=self.commit)
        except GitError:
            return False
        return True


class NoBranch(Branch):
    """For a rehearsal, which must leave the repository's refs alone."""

    def move(self, commit: str) -> None:
        self.commit = commit

    def keep(self, number: int, commit: str, *, move: bool) -> None:
        pass


def slug(feature: str) -> str:
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", feature).encode("ascii", "ignore").decode().lower())
    text = "-".join(words)
    return (text if len(text) <= 48 else text[:49].rpartition("-")[0] or text[:48]) or "change"
