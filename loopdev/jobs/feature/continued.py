"""The branch that --continue adds to, brought up to its remote's head. Finding that moves no ref."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from loopdev import leaks
from loopdev.errors import BadInput
from loopdev.forge.client import ForgeError, Remote
from loopdev.forge.lookup import pull_of, refusing
from loopdev.forge.pulls import Pull, Pulls
from loopdev.forge.remote_branch import RemoteBranch
from loopdev.ledger.documents import Record
from loopdev.ledger.folder import new_id
from loopdev.ledger.summary import Summary
from loopdev.settings import Settings
from loopdev.wording import counted, some_of
from loopdev.workspace.git import Git, GitError
from loopdev.workspace.worktree import Worktree

_USUAL_TARGETS = ("main", "master")


class Continued(Record):
    """The branch as it stood when the run began."""

    local_tip: str | None = None
    remote_name: str | None = None  # the branch's name on the remote, if it is there
    remote_tip: str | None = None
    has_request: bool = False  # an open pull request


@dataclass
class Finder:
    """`last` is the latest run on the branch `name`. A person's own branch has none. `gitlab` is a remote's name."""

    repository: Git
    name: str
    last: Summary | None
    gitlab: str | None
    settings: Settings
    notes: list[str] = field(default_factory=list, init=False)
    target: str | None = field(default=None, init=False)
    target_tip: str | None = field(default=None, init=False)  # on the remote

    def find(self) -> tuple[str, Continued]:
        """The commit to start from. Raises BadInput."""
        git, name = self.repository, self.name
        self.target = (str(self.last.started.options.get("target") or "") or None) if self.last else None
        found = Continued(local_tip=git.tip(name))
        if remote := remote_of(git, name, self.target, self.gitlab):
            found = self._on_the_remote(remote, found)
        self.target = self.target or next(filter(git.tip, _USUAL_TARGETS), None) or git.branch_of("HEAD")
        self._check_not_the_target(name, self.target)
        mine, theirs = found.local_tip, found.remote_tip
        if remote and mine and theirs:
            return self._joined(mine, theirs, f"{remote.name}/{found.remote_name}"), found
        if (tip := mine or theirs) is None:
            gone = "is merged or gone" if self.last else "is no branch, here or on the remote"
            raise BadInput(f"{name} {gone}. Start a new run, without --continue.")
        return tip, found

    @property
    def _pushed_as(self) -> str | None:
        """Its name on the remote, if it is known to have been there."""
        if self.last and self.last.ended and self.last.ended.pushed:
            return self.last.ended.pushed.partition("/")[2]
        earlier = self.last.started.options.get("continued") if self.last else None
        if earlier and (known := Continued.model_validate(earlier).remote_name):
            return known
        return name if is_named_after(name := tracked_name(self.repository, self.name), self.name) else None

    def _on_the_remote(self, remote: Remote, found: Continued) -> Continued:
        git, there = self.repository, self._pushed_as or self.name
        branch = RemoteBranch(git, remote.name, there, remote.upstream(git).name)
        publishes = self.settings.push or self.settings.pull_request
        try:
            theirs, default = branch.head(), branch.default_target()
        except GitError as error:
            why = f"{remote.name} cannot be read: {leaks.redact(str(error))}"
            if publishes and (self._pushed_as or git.has(f"refs/remotes/{remote.name}/{there}")):
                raise BadInput(f"{why}\nTo build on your own copy of {self.name}, add --no-merge-pr.") from None
            self.notes.append(f"The run builds on your own copy of {self.name}, since {why}")
            return found
        self._check_not_the_target(there, default)
        pull = self._open_request(remote, there) if theirs or self._pushed_as else None
        self.target = pull.target if pull else self.target or default
        with refusing(f"{self.target} cannot be fetched"):
            self.target_tip = branch.base(self.target) if self.target else None
        if theirs is None and self._pushed_as:
            raise BadInput(
                f"{remote.name}/{there} was deleted, as it is after a merge. Start a new run, without --continue."
            )
        tips = list(filter(None, (found.local_tip, theirs)))
        if self.last and tips and all(self.target_tip and git.contains(self.target_tip, tip) for tip in tips):
            raise BadInput(f"{self.name} is merged into {self.target}. Start a new run, without --continue.")
        if theirs is None or self._is_a_namesake(found.local_tip, theirs):
            if (tracked := tracked_name(git, self.name)) not in ("", self.name, self.target):
                self.notes.append(f"{self.name} tracks a branch of another name, {tracked}, which is left as it is.")
            return found
        if self.settings.push or (pull and publishes):
            with refusing(f"{remote.name}/{there} cannot be pushed to"):
                branch.check_pushable(theirs)
        return Continued(local_tip=found.local_tip, remote_name=there, remote_tip=theirs, has_request=bool(pull))

    def _open_request(self, remote: Remote, there: str) -> Pull | None:
        """A forge that cannot be asked now is asked again before a pull request is opened."""
        with suppress(ForgeError):
            if found := request_of(self.repository, remote, there):
                pulls, pull = found
                if pull.state != "open":
                    raise BadInput(f"{pull.url} is {pull.state}. Start a new run, without --continue.")
                if self.settings.pull_request and not pulls.may_push(pull):
                    raise BadInput(f"{remote.name}/{there} is protected, and you may not push to it.")
                return pull
        return None

    def _is_a_namesake(self, mine: str | None, theirs: str) -> bool:
        """loopdev names a branch after its request, so somebody else's may have the name of one that was not pushed."""
        if not (self.last and mine) or self._pushed_as:
            return False
        with suppress(GitError):
            shared = self.repository.text("merge-base", mine, theirs)
            return self.repository.contains(self.target_tip or str(self.last.started.options["base"]), shared)
        return True

    def _check_not_the_target(self, name: str, target: str | None) -> None:
        if name == target:
            raise BadInput(f"{name} is what work is merged into, so no run adds to it. Leave out --continue.")

    def _joined(self, mine: str, theirs: str, place: str) -> str:
        """A commit with the work of both. It never brings back a commit that either side has taken out."""
        git, heads = self.repository, self._earlier_heads(place)
        by_hand = f"Bring them together first: git switch {self.name} && git pull --rebase {place.replace('/', ' ', 1)}"
        if git.contains(theirs, mine):
            if news := int(git.text("rev-list", "--count", f"{mine}..{theirs}")):
                self.notes.append(f"The run builds on {place}, which has {counted(news, 'commit')} that you lacked.")
            return theirs
        if any(git.contains(old, mine) for old in heads):
            self.notes.append(f"{place} was rewritten, and the run builds on that. Your copy was at {mine[:10]}.")
            return theirs
        if any(git.contains(mine, old) and not git.contains(theirs, old) for old in heads):
            raise BadInput(f"{place} was rewritten, and {self.name} has commits that were never pushed. {by_hand}")
        if git.contains(mine, theirs):
            return mine
        if any(git.contains(theirs, old) and not git.contains(mine, old) for old in _log(git, f"heads/{self.name}")):
            raise BadInput(f"you have rewritten {self.name}, and loopdev never force-pushes. Push it yourself first.")
        with Worktree.open(git, mine, new_id()) as worktree:
            try:
                tree = worktree.git.merged(theirs)
            except GitError as error:
                files = worktree.git.fields("diff", "--name-only", "--diff-filter=U", "-z")
                raise BadInput(f"{self.name} conflicts with {place}: {some_of(files) or error}. {by_hand}") from None
        self.notes.append(f"{self.name} and {place} had both moved, and the run builds on a merge of the two.")
        return git.commit(tree, mine, f"Merge {place} into {self.name}", merging=theirs)

    def _earlier_heads(self, place: str) -> list[str]:
        """Where the remote's branch has been, as far as this repository has seen."""
        ended = self.last and self.last.ended
        pushed = [ended.commit] if ended and ended.pushed and ended.commit else []
        return [*_log(self.repository, f"remotes/{place}"), *pushed]


def _log(repository: Git, ref: str) -> list[str]:
    """The latest commits that it has pointed at."""
    try:
        return repository.text("log", "--walk-reflogs", "-20", "--format=%H", f"refs/{ref}", "--").split()
    except GitError:
        return []


def remote_of(repository: Git, branch: str | None, target: str | None, gitlab: str | None) -> Remote | None:
    """That of a branch which has one, and else that of its target."""
    has_one = any(repository.config(f"branch.{branch}.{key}") not in (None, ".") for key in ("remote", "pushRemote"))
    return Remote.of(repository, branch if branch and has_one else target, gitlab)


def request_of(repository: Git, remote: Remote, branch: str) -> tuple[Pulls, Pull] | None:
    """The branch's open pull request, or else its latest. Raises ForgeError."""
    return pull_of(repository, dict.fromkeys((remote.upstream(repository), remote)), remote, branch)


def tracked_name(repository: Git, branch: str) -> str:
    return (repository.config(f"branch.{branch}.merge") or "").removeprefix("refs/heads/")


def is_named_after(name: str, branch: str) -> bool:
    """Its own name, or that with the suffix that it gets where the name is taken."""
    return re.fullmatch(rf"{re.escape(branch)}(?:-[0-9a-f]{{4}})?", name) is not None
