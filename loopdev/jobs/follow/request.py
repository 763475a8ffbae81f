"""What `loopdev follow` was given, resolved to a branch on a remote and to its pull request."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from loopdev import leaks
from loopdev.errors import BadInput
from loopdev.forge.client import GH
from loopdev.forge.lookup import pull_of, pulls_on, refusing
from loopdev.forge.pulls import Pull, Pulls
from loopdev.forge.remote_branch import RemoteBranch
from loopdev.forge.remotes import Remote
from loopdev.ledger import folder as folders
from loopdev.ledger.events import Options
from loopdev.ledger.folder import RunFolder
from loopdev.ledger.summary import Summary
from loopdev.workspace.git import Git, GitError

EVERY = 60  # seconds between the looks of a watch

_NUMBER = re.compile(r"[#!]?([1-9]\d{0,8})")
_ADDRESS = re.compile(r"/(.+?)/(?:pull|(?:-/)?merge_requests)/([1-9]\d{0,8})(?:/.*)?")


class Followed(Options):
    """`branch` is on `remote`, and `target` on `base_remote`. Without a `number`, it has no pull request."""

    key = "follow"

    remote: str
    branch: str
    base_remote: str
    target: str
    number: int | None = None
    url: str | None = None
    gitlab: bool = False
    watch: bool = False
    every: float = EVERY
    retry: bool = False  # what an earlier run gave up on is tried again

    @property
    def name(self) -> str:
        """What a command calls it."""
        return str(self.number or self.branch)


@dataclass(frozen=True)
class Subject:
    """A followed branch, with the means to reach it."""

    followed: Followed
    branch: RemoteBranch
    pulls: Pulls | None

    @classmethod
    def of(cls, repository: Git, followed: Followed) -> "Subject":
        """Raises ForgeError."""
        branch = RemoteBranch(repository, followed.remote, followed.branch, followed.base_remote)
        if followed.number is None:
            return cls(followed, branch, None)
        upstream = Remote.named(repository, followed.base_remote)
        return cls(followed, branch, pulls_on(repository, upstream, gitlab=followed.gitlab))

    def pull(self) -> Pull | None:
        return self.pulls.get(self.followed.number) if self.pulls and self.followed.number else None

    def checked(self) -> tuple[str, str]:
        """Its head and its base. Raises BadInput unless it is open and can be pushed to."""
        followed, git = self.followed, self.branch.repository
        place = f"{followed.remote}/{followed.branch}"
        with refusing(f"{place} cannot be followed"):
            _check_open(pull := self.pull())
            target = pull.target if pull else followed.target
            if (head := self.branch.head()) is None:
                push = f" Type: git push -u {followed.remote} {followed.branch}" if git.tip(followed.branch) else ""
                raise BadInput(f"{followed.remote} has no branch {followed.branch}.{push}")
            if (base := self.branch.base(target)) is None:
                raise BadInput(f"{followed.base_remote} has no branch {target}. Name the base with --base BRANCH.")
            if not git.succeeds("merge-base", head, base):
                raise BadInput(f"{place} and {target} have no commit in common. Name the base with --base BRANCH.")
            if not pull and git.contains(base, head):
                raise BadInput(f"{place} is merged into {target} already, or has no commit of its own.")
            if pull and self.pulls and not self.pulls.may_push(pull):
                raise BadInput(f"{place} is protected, and you may not push to it.")
        with refusing(f"{place} cannot be pushed to"):
            try:
                self.branch.check_pushable(head)
            except GitError:
                if self.branch.head() == head:  # else the refusal was only for somebody's push just now
                    raise
        return head, base


def resolve(repository: Git, wanted: str | None, base: str | None = None) -> Followed:
    """`wanted` is a pull request's number or address, or a branch. Raises BadInput."""
    if not repository.text("remote"):
        raise BadInput("the repository has no remote, so there is nothing to follow. Push the branch first.")
    with refusing(f"{wanted or 'the branch'} cannot be followed"):
        if wanted and re.match(r"https?://", wanted):
            followed = _by_address(repository, wanted)
        elif wanted and (number := _NUMBER.fullmatch(wanted)):
            own = Remote.of(repository, None)
            assert own is not None
            followed = _by_number(repository, own.upstream(repository), int(number[1]))
        else:
            followed = _by_branch(repository, wanted or _current(repository), base)
    if followed.number and base not in (None, followed.target, f"{followed.base_remote}/{followed.target}"):
        raise BadInput(f"--base: the pull request goes into {followed.target}. Change that on its page.")
    return followed


def _by_address(repository: Git, address: str) -> Followed:
    parts = urlsplit(address)
    if not (match := _ADDRESS.fullmatch(parts.path)):
        raise BadInput(f"{leaks.redact(address)} is not the address of a pull request.")
    for remote in Remote.all(repository):
        if remote.path.lower() == match[1].lower() and remote.host.partition(":")[0] in ("", parts.hostname):
            return _by_number(repository, remote, int(match[2]), gitlab="/merge_requests/" in parts.path)
    raise BadInput(f"that pull request is in {match[1]}, which is no remote here. Change to a clone of it.")


def _by_number(repository: Git, upstream: Remote, number: int, *, gitlab: bool = False) -> Followed:
    pulls = pulls_on(repository, upstream, gitlab=gitlab)
    return _of_pull(repository, pulls, pulls.get(number))


def _of_pull(repository: Git, pulls: Pulls, pull: Pull) -> Followed:
    """Only in a repository that the user has chosen as a remote, so that no stranger's code is run unasked."""
    _check_open(pull)
    upstream = pulls.forge.remote
    for remote in (upstream, *Remote.all(repository)):
        if pull.source and remote.path.lower() == pull.source.lower() and remote.host == upstream.host:
            return Followed(
                remote=remote.name,
                branch=pull.branch,
                base_remote=upstream.name,
                target=pull.target,
                number=pull.number,
                url=pull.url,
                gitlab=pulls.forge.tool is not GH,
            )
    if not pull.source:
        raise BadInput(f"{pull.url} cannot be pushed to: the fork that it came from is gone.")
    raise BadInput(
        f"{pull.url} cannot be pushed to: its branch is in the fork {pull.source}, which is no remote here. "
        "If you trust its code and may push there, add it with `git remote add`."
    )


def _by_branch(repository: Git, name: str, base: str | None) -> Followed:
    first, _, rest = name.partition("/")
    is_qualified = bool(rest) and first in repository.text("remote").split() and not repository.tip(name)
    name = rest if is_qualified else name
    if name.startswith("-") or not repository.succeeds("check-ref-format", f"refs/heads/{name}"):
        raise BadInput(f"{name!r} is neither a pull request's number or address, nor a branch's name.")
    run = next((each for each in _runs(repository) if each.branch == name), None)
    if run and run.ended and run.ended.pushed and not is_qualified:  # perhaps under another name
        first, _, name = run.ended.pushed.partition("/")
        is_qualified = True
    if (remote := Remote.of(repository, name, first if is_qualified else None)) is None:
        raise BadInput(f"the remote {first} is gone.")
    upstream = remote.upstream(repository)
    if found := pull_of(repository, dict.fromkeys((upstream, remote)), remote, name):
        return _of_pull(repository, *found)
    branch = RemoteBranch(repository, remote.name, name, upstream.name)
    default = branch.default_target()
    recorded = str(run.started.options.get("target") or "") if run else ""
    if not (target := (base or "").removeprefix(f"{upstream.name}/") or recorded or default):
        raise BadInput(f"{upstream.name} has no default branch. Name the base with --base BRANCH.")
    if name in (target, default):
        raise BadInput(f"{name} is what pull requests are merged into. Type: loopdev follow PR-OR-BRANCH --budget USD")
    return Followed(remote=remote.name, branch=name, base_remote=upstream.name, target=target)


def _current(repository: Git) -> str:
    """The branch that is checked out, unless that is where the last run's branch is meant to go."""
    here = repository.branch_of("HEAD")
    pushed = next((each for each in _runs(repository) if each.ended and each.ended.pushed), None)
    if pushed and pushed.branch and here in (None, pushed.started.options.get("target")):
        return pushed.branch
    if here is None:
        raise BadInput("no branch is checked out. Type: loopdev follow PR-OR-BRANCH --budget USD")
    return here


def _runs(repository: Git) -> Iterator[Summary]:
    """The feature runs, the latest first."""
    for path in reversed(folders.listed(repository.root)):
        with suppress(BadInput):  # a damaged ledger
            if (run := RunFolder.read(path).summary()).started.job == "feature":
                yield run


def _check_open(pull: Pull | None) -> None:
    if pull and pull.state != "open":
        raise BadInput(f"{pull.url} is {pull.state}, so there is nothing to follow.")
