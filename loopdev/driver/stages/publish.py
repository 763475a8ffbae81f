"""Publish: push a branch that is ready, and open its pull request. The merge waits for a person."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass

from loopdev import leaks, progress
from loopdev.driver.prepare import Bench
from loopdev.ledger import views
from loopdev.ledger.folder import RunFolder
from loopdev.ledger.summary import Summary
from loopdev.reviewers import secrets
from loopdev.workspace.forge import MAX_BODY, Forge, ForgeError, Remote
from loopdev.workspace.git import Git, GitError

BODY = "PULL_REQUEST.md"
_ABOUT = re.compile(r"(?im)^#{1,6} .*\b(?:summary|description|what|overview|changes|purpose|motivation)\b.*\n")
_TESTING = re.compile(r"(?im)^#{1,6} .*\b(?:test|tests|tested|testing|verification)\b.*\n")


@dataclass(frozen=True)
class Destination:
    """Where a ready branch goes. Without a `forge` it stays here, and `why` says why."""

    remote: Remote | None = None
    forge: Forge | None = None
    why: str = ""

    def __str__(self) -> str:
        if not (self.forge and self.remote):
            return f"It will stop at the branch: {self.why}."
        return f"If it ends ready, it pushes to {self.remote.name} and opens a {self.forge.tool.request}."


@dataclass(frozen=True)
class Published:
    address: str | None = None
    notes: tuple[str, ...] = ()


def destination(bench: Bench) -> Destination:
    remote = Remote.of(bench.repository, bench.start.target)
    if not bench.settings.pull_request:
        return Destination(remote, why="you asked for no pull request")
    if remote is None:
        return Destination(why="the repository has no remote")
    try:
        return Destination(remote, Forge.of(bench.repository, remote))
    except ForgeError as error:
        return Destination(remote, why=str(error))


def publish(to: Destination, bench: Bench, folder: RunFolder, run: Summary) -> Published:
    """Whatever fails here, the run is still ready, and the notes say how to go on by hand."""
    assert run.ended and run.ended.branch and run.ended.commit and run.design
    branch, commit, title, ledger = run.ended.branch, run.ended.commit, run.design.title, folder.ledger
    body = leaks.redact(_body(run, to.forge.template(bench.start.base) if to.forge else ""))
    (folder.path / BODY).write_text(body, encoding="utf-8")
    if to.remote is None:
        return Published(notes=(f"No pull request was opened: {to.why}.",))
    remote, git = to.remote.name, bench.repository
    by_hand = (
        f"To publish it: {shlex.join(['git', 'push', '-u', remote, branch])}, with {folder.path / BODY} as the text."
    )
    if (forge := to.forge) is None:
        return Published(notes=(f"Nothing was pushed: {to.why}.", by_hand))
    progress.stage(f"Publish: pushing to {remote}")
    try:
        head, target, others = ledger.step(
            f"pushed/{commit}",
            lambda: _push(git, remote, bench, branch, commit, run.started.run),
            tuple[str, str | None, int],
        )
    except (GitError, ForgeError) as error:
        return Published(notes=(f"The push failed: {leaks.redact(str(error))}", by_hand))
    notes = [f"The {forge.tool.request} also holds {others} commit(s) of yours that {remote} lacked."] * bool(others)
    try:
        return Published(
            ledger.step("pull-request", lambda: forge.open_request(head, target, title, body), str), (*notes,)
        )
    except ForgeError as error:
        failed = f"{head} was pushed, but no {forge.tool.request} was opened: {leaks.redact(str(error))}"
        again = shlex.join(["loopdev", "resume", folder.name])
        return Published(notes=(failed, f"To try again: {forge.login_command}, then {again}"))


def _push(git: Git, remote: str, bench: Bench, branch: str, commit: str, run: str) -> tuple[str, str | None, int]:
    """The branch's name on the remote, its target there, and how many of the user's own commits went with it."""
    address = git.text("remote", "get-url", "--push", remote)
    rows = (line.split("\trefs/heads/") for line in git.text("ls-remote", "--heads", "--", address).splitlines())
    heads = {name: tip for tip, name in rows}
    theirs = "".join(f"^{tip}\n" for tip in heads.values()).encode()
    listing = ("rev-list", "--ignore-missing", "--stdin", bench.start.base, "--not", f"--remotes={remote}")
    unpublished = git.text(*listing, stdin=theirs).split()
    if found := secrets.in_commits(git, unpublished):
        raise ForgeError(f"your commit {found[:10]} is not on {remote} yet, and seems to hold a secret")
    head = branch if heads.get(branch, commit) == commit else f"{branch}-{run.rpartition('-')[2]}"
    if heads.get(head) != commit:
        # The lease says that the name must be new, so that nobody's branch can be moved.
        git.as_the_user(
            "push", f"--force-with-lease=refs/heads/{head}:", "--no-follow-tags", remote, f"{commit}:refs/heads/{head}"
        )
    with suppress(GitError):
        git("branch", f"--set-upstream-to={remote}/{head}", branch)
    return head, bench.start.target if bench.start.target in heads else None, len(unpublished)


def _body(run: Summary, template: str) -> str:
    """The repository's template with its summary and testing sections filled in, and no box ticked for anyone."""
    parts = {part: views.render("pull-request.md", run=run, part=part) for part in ("about", "testing", "record")}
    text = template.replace("\r\n", "\n")[: MAX_BODY // 3].strip() + "\n"
    for part, heading in (("testing", _TESTING), ("about", _ABOUT)):
        # Blanked, so that a heading inside a comment is passed over.
        visible = re.sub(r"(?s)<!--.*?-->", lambda comment: " " * len(comment[0]), text)
        found = (each for each in heading.finditer(visible) if part == "testing" or not _TESTING.match(each[0]))
        if match := next(found, None):
            text = f"{text[: match.end()]}\n{parts.pop(part)}\n\n{text[match.end() :].lstrip(chr(10))}"
    pieces = (parts.get("about"), text.strip(), parts.get("testing"), parts["record"])
    return "\n\n".join(filter(None, pieces))[:MAX_BODY] + "\n"
