"""What tests need and a tree does not hold: submodules, and files that git ignores."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Self

from loopdev import leaks
from loopdev.errors import BadInput
from loopdev.wording import some_of
from loopdev.workspace import paths
from loopdev.workspace.filters import Filters
from loopdev.workspace.git import Git, GitError

MAX_FILES = 1000
MAX_BYTES = 100_000_000
MAX_SCANNED = 100_000  # bytes of a file that is read for secrets

_SKIP = (
    *(".*", "__pycache__", "node_modules", "build", "_build", "dist", "target", "site", "htmlcov", "coverage*"),
    *("*.pyc", "*.log", "*.bak", "*.orig", "*~", "*.md"),
    *("*.env", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", "*secret*", "*credential*", "*.tfstate*"),
)


@dataclass(frozen=True)
class IgnoredInputs:
    """`files` are the ignored ones that are copied from the checkout, and `decrypted` the encrypted ones."""

    checkout: Path
    files: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    decrypted: tuple[str, ...] = ()

    @classmethod
    def find(cls, repository: Git, base: str, named: Sequence[str], is_refused: Callable[[str], bool]) -> Self:
        """`named` are the user's own patterns, which no limit or rule holds back."""
        root, notices = repository.root, []
        listed = {*repository.fields("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")}
        entries = sorted(each for each in listed if not any(f"{outer}/" in listed for outer in Path(each).parents))
        # Rules such as `lib/` ignore a part of an environment that is not ignored itself.
        entries = [each for each in entries if not any(_is_foreign(root / outer) for outer in Path(each).parents[:-1])]
        groups = {
            entry: list(islice(_copyable(root, entry.rstrip("/"), is_refused), MAX_FILES + 1)) for entry in entries
        }
        sizes = {entry: sum((root / file).stat().st_size for file in group) for entry, group in groups.items()}
        taken, room = list[str](), MAX_BYTES
        for entry in sorted(groups, key=sizes.__getitem__):
            if len(taken) + len(groups[entry]) > MAX_FILES or sizes[entry] > room:
                notices.append(
                    f"The ignored {entry} is too large to copy unasked. If tests need it, add it to `carry`."
                )
            else:
                taken, room = taken + groups[entry], room - sizes[entry]
        safe = [file for file in _ignored_on(repository, base, taken) if not _holds_a_secret(root / file)]
        if files := tuple(sorted({*safe, *_matching(repository, named)})):
            notices.append(f"The tests get a copy of files that git ignores: {some_of(files)}.")
        notices += (
            f"The submodule {path} is not checked out, so the tests go without. Type: git submodule update --init"
            for path, commit in repository.submodules(base).items()
            if not _has_commit(root / path, commit)
        )
        encrypted = Filters(repository).encrypted(base)
        decrypted = tuple(sorted({*encrypted} & {*_matching(repository, named, "--cached")})) if encrypted else ()
        if closed := [path for path in encrypted if path not in decrypted]:
            notices.append(f"These stay encrypted, unless `carry` names them for the tests: {some_of(closed)}.")
        return cls(root, files, tuple(notices), decrypted)

    @property
    def fingerprint(self) -> str:
        stats = [(file, (self.checkout / file).stat()) for file in (*self.files, *self.decrypted)]
        return repr(([(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats], self.notices))

    def furnish(self, git: Git, tree: str, folder: Path) -> None:
        """Add them to a copy of `tree`. What the tree has itself is replaced only by its decrypted form."""
        if (folder / ".gitmodules").exists():
            _export_submodules(git, tree, self.checkout, folder)
        for file in (*self.files, *self.decrypted):
            target = folder / file
            free = (
                target.is_file() and not target.is_symlink() if file in self.decrypted else not os.path.lexists(target)
            )
            if free and target.parent.resolve().is_relative_to(folder):
                with suppress(FileNotFoundError, NotADirectoryError, FileExistsError):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.checkout / file, target)


def _is_foreign(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta", ".git"))


def _copyable(root: Path, entry: str, is_refused: Callable[[str], bool]) -> Iterator[str]:
    """Not an environment, a cache, a credential, or anything that could decide what the tests report."""
    path = root / entry
    if any(fnmatchcase(part.lower(), pattern) for part in entry.split("/") for pattern in _SKIP) or path.is_symlink():
        return
    with suppress(OSError):
        if path.is_dir() and not _is_foreign(path):
            for child in sorted(path.iterdir()):
                yield from _copyable(root, f"{entry}/{child.name}", is_refused)
        elif path.is_file() and os.access(path, os.R_OK) and not (is_refused(entry) or paths.is_credential(entry)):
            yield entry


def _ignored_on(repository: Git, base: str, files: list[str]) -> list[str]:
    """By the base's rules, so that a change cannot hide a part of itself by ignoring it."""
    if not files:
        return []
    with tempfile.TemporaryDirectory() as folder, suppress(GitError):  # none is
        for rules in (path for path in repository.files(base) if Path(path).name == ".gitignore"):
            Path(folder, rules).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, rules).write_bytes(repository.blob(f"{base}:{rules}"))
        place = {"GIT_DIR": repository.text("rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": folder}
        asked = os.fsencode("".join(f"./{file}\0" for file in files))
        command = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
        return [file[2:] for file in Git(Path(folder)).text(*command, env=place, stdin=asked).split("\0")[:-1]]
    return []


def _holds_a_secret(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(MAX_SCANNED)
    return b"\0" not in start and bool(leaks.find(start.decode(errors="replace")))


def _matching(repository: Git, patterns: Sequence[str], among: str = "--others") -> list[str]:
    wanted = [f":(glob){pattern.rstrip('/')}{end}" for pattern in patterns for end in ("", "/**")]
    try:
        found = repository.fields("--no-literal-pathspecs", "ls-files", among, "-z", "--", *wanted) if wanted else []
    except GitError as error:
        raise BadInput(f"carry: {error}. Give patterns from the top of the repository.") from None
    root = repository.root
    return [file for file in found if (root / file).is_file() and (root / file).resolve().is_relative_to(root)]


def _has_commit(submodule: Path, commit: str) -> bool:
    return (submodule / ".git").exists() and Git(submodule).has(commit)


def _export_submodules(git: Git, tree: str, checkout: Path, folder: Path) -> None:
    """Each as the tree pins it, from the checkout's own copy, so that nothing is fetched."""
    for path, commit in git.submodules(tree).items():
        if _has_commit(checkout / path, commit):
            shutil.rmtree(folder / path, ignore_errors=True)
            Git(checkout / path).export(commit, folder / path)
            _export_submodules(Git(checkout / path), commit, checkout / path, folder / path)
