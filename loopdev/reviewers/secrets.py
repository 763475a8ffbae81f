"""Secrets that the change adds: in a file of any type, or in a commit that a later one covers up."""

import re
from collections.abc import Iterable, Iterator

from loopdev import leaks
from loopdev.reviewers.interface import Change, Found, NotApplicable, ToolError
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.git import Git

MAX_BYTES = 20_000_000


def check(change: Change) -> Found:
    if not any(file.after for file in change.files) and not change.history:
        raise NotApplicable("no file was added or changed")
    findings: dict[str, Finding] = {}
    for path, text, added in (*_files(change), *_history(change)):
        for leak in leaks.find(text):
            value, line = text[leak.start : leak.end], text.count("\n", 0, leak.start) + 1
            if value not in findings and not _on_base(change, value):
                summary = f"{leak.kind} in the change" if added else f"{leak.kind} in {path}, though it is gone since"
                place = (path, line) if added else ("", 0)
                findings[value] = Finding("secrets", Axis.SECURITY, Severity.CRITICAL, summary, *place, "secret")
    return Found(list(findings.values()), "detect-secrets", leaked=bool(findings))


def in_commits(git: Git, commits: Iterable[str]) -> str | None:
    """The first that adds one."""
    return next((commit for commit in commits if leaks.find(_added_by(git, commit))), None)


def added_between(git: Git, before: str, after: str) -> str | None:
    """The place of the first that `after` adds."""
    sizes = git.files(after)
    for file in git.changes(before, after):
        text = _ascii(git("cat-file", "blob", f"{after}:{file.after}")) if file.after in sizes else ""
        for leak in leaks.find(text[:MAX_BYTES]):
            if (line := text.count("\n", 0, leak.start) + 1) in file.added:
                return f"{file.after}:{line}"
    return None


def _files(change: Change) -> Iterator[tuple[str, str, bool]]:
    """Each file with its untouched lines blanked, so that the numbers stay right."""
    for file in change.files:
        if file.after and change.head.has(file.after):
            path = change.head.root / file.after
            if path.stat().st_size > MAX_BYTES:
                raise ToolError(f"{file.after} is larger than {MAX_BYTES:,} bytes, the limit for a scan")
            lines = enumerate(_ascii(path.read_bytes()).split("\n"), 1)
            yield file.after, "\n".join(line if {n - 1, n, n + 1} & file.added else "" for n, line in lines), True


def _history(change: Change) -> Iterator[tuple[str, str, bool]]:
    for commit in change.git.text("rev-list", "--no-merges", change.history).split() if change.history else ():
        yield f"commit {commit[:10]}", _added_by(change.git, commit), False


def _added_by(git: Git, commit: str) -> str:
    patch = git("show", "--format=%B", "--no-color", "--no-ext-diff", "--no-textconv", "-U0", commit)
    return re.sub(r"(?m)^(?:-.*|\+)", "", _ascii(patch))


def _ascii(data: bytes) -> str:
    """Secrets are ASCII, so dropping NULs reads them out of UTF-16 and UTF-32 as well."""
    return data.replace(b"\0", b"").decode("ascii", "replace")


def _on_base(change: Change, value: str) -> bool:
    needle = value.strip().splitlines()[0].encode()
    return change.git.succeeds("grep", "--quiet", "--fixed-strings", "-f", "-", change.base.tree, stdin=needle)
