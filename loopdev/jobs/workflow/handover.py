"""`worktree: false`: the snapshot of the user's checkout, and bringing a loop's work into it or out again."""

import hashlib
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopdev import atomic, leaks
from loopdev.agent.write_policy import REPORTS
from loopdev.errors import LoopdevError
from loopdev.wording import some_of
from loopdev.workspace import rebase, transaction
from loopdev.workspace.git import LARGE_BYTES, Git
from loopdev.workspace.snapshot import Snapshot
from loopdev.workspace.transaction import File

_LINK, _PROGRAM, _SUBMODULE = "120000", "100755", "160000"
Entry = tuple[str, str]  # a mode and an object, as in a tree


class InTheWay(LoopdevError):
    """Files that hold something of the user's which the change would destroy."""

    def __init__(self, files: list[str]) -> None:
        super().__init__(some_of(files, 5))


def snapshot(repository: Git, head: str) -> tuple[str, list[str]]:
    """A commit of the checkout as it stands, and the files whose secrets are kept out of it.

    A file of credentials is left as HEAD has it. In any other, each secret is masked, and the rest can be edited.
    """
    reports = (path for path in repository.fields("ls-files", "--others", "-z", "--", REPORTS) if path[-1] != "/")
    taken = Snapshot.of(repository, also=reports)
    instead: dict[str, bytes | None] = dict.fromkeys(taken.credentials())
    for path in taken.with_secrets():
        file = repository.root / path
        instead[path] = _masked(file.read_bytes()) if file.stat().st_size <= LARGE_BYTES else None
    if (tree := taken.tree(instead)) == repository.tree_of(head):
        return head, list(instead)
    return repository.commit(tree, head, "The checkout, before a loop"), list(instead)


@dataclass(frozen=True)
class Handover:
    """Between the checkout and one run's `commits`, of which the first is its snapshot.

    A file is changed only if it is as one of them has it, since anything else is somebody's own work. The index is
    left alone, and after a crash it can be done again.
    """

    repository: Git
    run: str
    commits: Sequence[str]

    def bring(self, wanted: str) -> list[str]:
        """Make the checkout hold `wanted`, and name the files that changed. If it raises, none did."""
        goal, root = self.repository.entries(wanted), self.repository.root
        touched = sorted({path for version in self._versions for path, _ in goal.items() ^ version.items()})
        now = {path: File.read(root / path) for path in touched}
        changes, in_the_way = dict[str, File | None](), []
        for path in touched:
            try:
                self._check_place(path, touched)
                changes[path] = self._brought(path, now, goal.get(path), wanted)
            except rebase.Overlap:
                in_the_way.append(path)
        if in_the_way:
            raise InTheWay(in_the_way)
        if changes := {path: file for path, file in changes.items() if file != now[path]}:
            for path in changes:
                self._keep_original(path, now[path])
            transaction.apply(root, changes)
        return list(changes)

    @property
    def originals(self) -> Path:
        """The user's files as they really were, which a commit cannot hold."""
        return self.repository.folder / "loopdev" / "originals" / self.run

    @cached_property
    def _versions(self) -> list[dict[str, Entry]]:
        return [self.repository.entries(commit) for commit in dict.fromkeys(self.commits)]

    @cached_property
    def _not_checked_out(self) -> set[str]:
        """What a sparse checkout leaves out, which nobody has deleted."""
        return {row[2:] for row in self.repository.fields("ls-files", "-t", "-z") if row.startswith("S")}

    def _brought(self, path: str, now: dict[str, File | None], goal: Entry | None, wanted: str) -> File | None:
        """What the file at `path` must become. Raises Overlap."""
        file, start = now[path], self._versions[0].get(path)
        if file is None and goal and path in self._not_checked_out:
            return None if goal == start else self._edited(path, None, None, goal)
        held = self._version_of(path, file, goal)
        original = self._original(path)
        # Back to the very bytes that it had, unless it has gained something since, such as a notebook's new outputs.
        if original and goal == start and (file is None or self._edited(path, original, start, held) == file):
            return original
        if held is None and goal and (source := self._renames(wanted).get(path)):
            moved = now.get(source) or self._original(source)
            return self._edited(path, moved, self._version_of(source, moved, None), goal)
        return self._edited(path, file, held, goal)

    def _edited(self, path: str, file: File | None, old: Entry | None, new: Entry | None) -> File | None:
        """`file`, which git stores as `old`, changed so that git would store it as `new`."""
        if new is None or old == new:
            return new and file
        after = self._checked_out(path, new)
        if new[0] == _LINK:
            return File(after, stat.S_IFLNK)
        if file is None or old is None or file.is_link:
            data, mode = after, stat.S_IFREG | (0o777 if new[0] == _PROGRAM else 0o666) & ~_umask()
        else:
            data, mode = rebase.rebased(path, file.data, self._checked_out(path, old), after), file.mode
            if old[0] != new[0]:  # whoever may read it may run it
                mode = mode | (mode & 0o444) >> 2 if new[0] == _PROGRAM else mode & ~0o111
        if data != after and not self._is_stored_as(path, data, new):
            raise rebase.Overlap
        if data.count(marker := leaks.MARKER.encode()) > (file.data.count(marker) if file else 0):
            raise rebase.Overlap  # a masked secret has moved, and we cannot tell which it was
        return File(data, mode)

    def _version_of(self, path: str, file: File | None, preferred: Entry | None) -> Entry | None:
        """The entry of one of the commits that stands for `file`. Raises Overlap."""
        entries = ([preferred] if preferred else []) + [version.get(path) for version in self._versions]
        if file is None:
            if None in entries:
                return None
            raise rebase.Overlap
        alike = [each for each in dict.fromkeys(entries) if each and (each[0] == _LINK) == file.is_link]
        same = [each for each in alike if self._checked_out(path, each) == file.data]
        if not (
            same := same or [each for each in alike if not file.is_link and self._is_stored_as(path, file.data, each)]
        ):
            raise rebase.Overlap
        return next((each for each in same if (each[0] == _PROGRAM) == bool(file.mode & 0o100)), same[-1])

    def _is_stored_as(self, path: str, data: bytes, entry: Entry) -> bool:
        """Also by way of the entry's own text, since git does not convert a file that was committed with CRLF."""
        masked = _masked(data) if len(data) <= LARGE_BYTES else None
        names = {self._name(path, form) for form in {data, masked or data}}
        return entry[1] in names or self._name(path, self._checked_out(path, entry)) in names

    def _name(self, path: str, data: bytes) -> str:
        return self.repository.text("hash-object", "--stdin", f"--path={path}", stdin=data)

    def _checked_out(self, path: str, entry: Entry) -> bytes:
        if entry[0] == _LINK:
            return self.repository.blob(entry[1])
        return self.repository("cat-file", "--filters", f"--path={path}", entry[1])

    def _renames(self, wanted: str) -> dict[str, str]:
        changes = self.repository.changes(self.commits[0], wanted)
        return {each.after: each.before for each in changes if each.before and each.after and each.before != each.after}

    def _check_place(self, path: str, touched: Sequence[str]) -> None:
        """Nothing may be written through a link, or over a folder that would keep a file."""
        root = self.repository.root
        inside = (root / path).rglob("*") if (root / path).is_dir() and not (root / path).is_symlink() else ()
        above = (root / folder for folder in Path(path).parents[:-1])
        blocking = (each for each in (*inside, *above) if each.is_symlink() or each.is_file())
        is_submodule = any(version.get(path, ("",))[0] == _SUBMODULE for version in self._versions)
        if is_submodule or any(each.relative_to(root).as_posix() not in touched for each in blocking):
            raise rebase.Overlap

    def _original(self, path: str) -> File | None:
        if not (kept := self._kept(path)).is_file():
            return None
        mode, _, data = kept.read_bytes().partition(b"\n")
        return File(data, int(mode, 8))

    def _keep_original(self, path: str, file: File | None) -> None:
        start = self._versions[0].get(path)
        if file and start and self._version_of(path, file, start) == start:
            self.originals.parent.mkdir(parents=True, exist_ok=True)
            self.originals.mkdir(mode=0o700, exist_ok=True)
            atomic.write(self._kept(path), b"%o\n%b" % (file.mode, file.data))

    def _kept(self, path: str) -> Path:
        return self.originals / hashlib.sha256(os.fsencode(path)).hexdigest()


def _masked(data: bytes) -> bytes | None:
    """None for a binary file, which a marker would break."""
    return None if b"\0" in data else os.fsencode(leaks.masked(os.fsdecode(data)))


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask
