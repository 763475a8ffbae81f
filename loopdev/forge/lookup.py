"""Finding a remote's pull requests, whichever forge it is on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from loopdev import leaks
from loopdev.errors import BadInput
from loopdev.forge.client import GH, Forge, ForgeError, NotInstalled
from loopdev.forge.github import GitHubPulls
from loopdev.forge.gitlab import GitLabPulls
from loopdev.forge.pulls import Pull, Pulls
from loopdev.forge.remotes import Remote
from loopdev.workspace.git import Git, GitError


class Unreachable(BadInput):
    """The forge or the remote refused, or did not answer. That may pass."""


@contextmanager
def refusing(what: str) -> Iterator[None]:
    try:
        yield
    except (ForgeError, GitError) as error:
        raise Unreachable(f"{what}: {leaks.redact(str(error))}") from None


def pulls_on(repository: Git, remote: Remote, *, gitlab: bool = False) -> Pulls:
    forge = replace(Forge.of(repository, remote, gitlab=gitlab), by_address=bool(remote.host))
    return GitHubPulls(forge) if forge.tool is GH else GitLabPulls(forge)


def pull_of(repository: Git, places: dict[Remote, None], remote: Remote, branch: str) -> tuple[Pulls, Pull] | None:
    """An open one, or else the latest. None also where the remote is on no forge that gh or glab serves."""
    found = list[tuple[Pulls, Pull]]()
    for place in places:
        try:
            pulls = pulls_on(repository, place)
        except NotInstalled:
            raise
        except ForgeError:
            continue
        found += ((pulls, each) for each in pulls.of_branch(remote.path, branch))
    return min(found, key=lambda each: each[1].state != "open", default=None)
