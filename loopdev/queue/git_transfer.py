"""Commits on their way between machines. Each has a ref of its own name on the remote, so none is overwritten."""

from dataclasses import dataclass

from loopdev import leaks
from loopdev.forge.client import Remote
from loopdev.workspace.git import Git, GitError

REFS = "refs/loopdev/queue"
STARTS = "start"  # in the place of a run's id, for what jobs start from


@dataclass(frozen=True)
class GitTransfer:
    """With no `remote`, all workers share one repository, and nothing is pushed or fetched."""

    repository: Git
    remote: str | None

    @classmethod
    def of(cls, repository: Git, target: str | None, chosen: str | None, *, shared: bool) -> "GitTransfer":
        remote = Remote.of(repository, target, chosen) if shared else None
        return cls(repository, remote.name if remote else None)

    def push(self, run: str, commit: str) -> None:
        """Its parent's ref goes, since its own keeps both. Raises GitError."""
        if self.remote:
            parent = None if run == STARTS else self.repository.resolve(f"{commit}^")
            specs = [f"{commit}:{REFS}/{run}/{commit}", *([f":{REFS}/{run}/{parent}"] if parent else [])]
            self.repository("push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", self.remote, *specs)

    def fetch(self, run: str, *wanted: str | None) -> None:
        """What `run` has pushed, unless all that is `wanted` is here. Raises GitError if something is still missing."""
        git, needed, problem = self.repository, [commit for commit in wanted if commit], ""
        if self.remote and not (needed and all(map(git.has, needed))):
            try:
                options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
                address = git.text("remote", "get-url", "--push", self.remote)
                git("fetch", *options, "--", address, f"+{REFS}/{run}/*:{REFS}/{run}/*")
            except GitError as error:
                problem = f": {leaks.redact(str(error))}"
        if missing := [commit for commit in needed if not git.has(commit)]:
            where = f"neither here nor to be had from {self.remote}" if self.remote else "not in this repository"
            raise GitError(f"the commit {missing[0][:10]} is {where}{problem}")
