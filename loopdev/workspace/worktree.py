"""A run's own checkout, outside the user's. Its index says which tree it holds."""

import glob
import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from loopdev.errors import BadInput, NeedsPermission, Rejected
from loopdev.workspace import paths
from loopdev.workspace.filters import Filters
from loopdev.workspace.git import WHOLE_TREE, Git, GitError
from loopdev.workspace.snapshot import Snapshot
from loopdev.workspace.source import Source

_LOCK, _HELD = ".loopdev-lock", ".loopdev-tree"
_UNKNOWN = ".none"  # no git folder has this name, so every command fails
_NO_ROOM = re.compile(r"No space left|quota exceeded|Read-only file system|Permission denied")


def home() -> Path:
    return (platformdirs.user_state_path("loopdev") / "worktrees").resolve()


@dataclass(frozen=True)
class Worktree:
    root: Path
    git: Git
    filters: Filters
    protected: tuple[str, ...] = ()  # the user's own patterns, and what protected links point to
    scope: tuple[str, ...] = ()
    encrypted: frozenset[str] = frozenset()
    allow_edit: tuple[str, ...] = ()  # patterns of the protected files and tool settings that this run may write

    @classmethod
    @contextmanager
    def open(
        cls,
        repository: Git,
        commit: str,
        name: str,
        protected: Sequence[str] = (),
        scope: Sequence[str] = (),
        allow_edit: Sequence[str] = (),
    ) -> Iterator["Worktree"]:
        """A detached worktree for the length of the block. Whatever matters is in commits by then."""
        folder = home() / f"{name}-{hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:6]}"
        # Some projects' tests rely on the name of the folder that they are in.
        root = folder / repository.root.name
        filters, lock = Filters(repository), FileLock(folder / _LOCK, timeout=1)
        problem = "cannot make a worktree: {}. Make room, or point XDG_STATE_HOME at a writable folder."
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except OSError as error:
            raise BadInput(f"{root} is in use." if isinstance(error, Timeout) else problem.format(error)) from None
        try:
            try:
                shutil.rmtree(root, ignore_errors=True)  # a half-made one, which git does not know
                with _turn(repository):
                    git = repository.using(*WHOLE_TREE, *filters.switched_off)
                    git("worktree", "add", "--quiet", "--force", "--detach", str(root), commit)
            except (GitError, OSError) as error:
                lacks_room = isinstance(error, OSError) or _NO_ROOM.search(str(error))
                raise BadInput(problem.format(error) if lacks_room else f"cannot make a worktree: {error}") from None
            worktree = cls._at(root, filters)
            worktree._note(repository.tree_of(commit))
            protected = (*protected, *worktree._linked(protected))
            encrypted = frozenset(filters.encrypted(commit))
            yield cls(root, worktree.git, filters, protected, tuple(scope), encrypted, tuple(allow_edit))
        finally:
            _remove(root, repository)
            lock.release()

    @classmethod
    def left_behind(cls, repository: Git) -> list["Worktree"]:
        """The repository's worktrees that loopdev made, and that no living loopdev holds."""
        ours = (root for root in repository.checkouts() if root.parent.parent == home())
        return [cls._at(root, Filters(repository)) for root in ours if not _is_held(root.parent)]

    @classmethod
    def _at(cls, root: Path, filters: Filters) -> "Worktree":
        """Our git runs unconfined, so it is told its folder: a test may have rewritten the `.git` that names it."""
        known = filters.repository.folder / "worktrees"
        own = known / _UNKNOWN
        for link in known.glob("*/gitdir"):
            with suppress(OSError):  # another run is removing its own
                if (link.parent / os.fsdecode(link.read_bytes()).rstrip("\n")).parent.resolve() == root:
                    own = link.parent
        place = (f"--git-dir={own}", f"--work-tree={root}", "-c", "status.showUntrackedFiles=normal")
        return cls(root, Git(root, (*place, *WHOLE_TREE, *filters.switched_off)), filters)

    @property
    def environment(self) -> Path:
        """A place for packages that goes when the worktree does."""
        return self.root.with_name(".loopdev-packages")

    def remove(self, repository: Git) -> None:
        _remove(self.root, repository)

    def holds_own_work(self) -> bool:
        """Whether somebody has edited, staged or committed in it since loopdev last wrote there."""
        if not (self.root / ".git").exists() or not self.root.with_name(_HELD).exists():
            return False  # loopdev was killed while it made or removed it
        try:
            edited = Snapshot.of(self.git).tree() != self.root.with_name(_HELD).read_text()
            return edited or len(self.git.text("reflog", "HEAD").splitlines()) > 1
        except GitError:
            return True

    def saved(self, message: str) -> str:
        """A commit of it as it stands."""
        return self.git.commit(Snapshot.of(self.git).tree(), "HEAD", message)

    def is_allowed(self, path: str) -> bool:
        """Whether --allow-edit covers it."""
        return bool(self.allow_edit) and paths.is_within(path, self.allow_edit)

    def check_unprotected(self, path: str, *, trusted: bool = False, for_tests: bool = False) -> None:
        """`for_tests` lets a new module of tests lie outside the scope, since the work needs its evidence."""
        if paths.is_always_protected(path):
            raise Rejected(f"{path} is protected: no model may ever change loopdev's own files or a .env file")
        if paths.is_protected(path, self.protected, trusted=trusted) and not self.is_allowed(path):
            raise NeedsPermission(
                f"{path} is protected: no model may change settings, CI, agents' instructions or `protected` files"
            )
        if path in self.encrypted:
            raise Rejected(f"{path} is encrypted in git, so no model may read or change it")
        if not paths.is_within(path, self.scope) and not (for_tests and not self.git.has(f"HEAD:{path}")):
            instead = ". Name a new module for the tests" if for_tests else ""
            raise Rejected(f"{path} is outside the scope of this run, which is {', '.join(self.scope)}{instead}")

    def read(self, path: str) -> Source:
        """A file that does not exist reads as empty."""
        return Source.read(paths.inside(self.root, path))

    def write(self, files: dict[str, bytes | None]) -> str:
        """Write files, deleting those that are None, and return the tree that results."""
        for path, data in files.items():
            target = paths.inside(self.root, path)
            if data is None:
                target.unlink(missing_ok=True)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
        return self.take(files)

    def move(self, path: str, new_path: str) -> str:
        """The tree with a file under another name, and with its bytes and its mode as they were."""
        target = paths.inside(self.root, new_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        paths.inside(self.root, path).rename(target)
        return self.take([path, new_path])

    def take(self, changed: Collection[str]) -> str:
        """The tree with only these paths as they now are. Whatever else is lying here was left by a test."""
        for path in self.filters.of(changed).keys() - self.encrypted:
            if (file := self.root / path).is_file():
                file.write_bytes(self.filters.cleaned(path, file.read_bytes()))
        listed = os.fsencode("".join(f"{path}\0" for path in changed))
        self.git("update-index", "--add", "--remove", "-z", "--stdin", stdin=listed)
        return self._note(self.tree())

    def tree(self) -> str:
        return self.git.text("write-tree")

    def switch(self, tree: str) -> None:
        """Hold exactly `tree`, and nothing that a test or a tool changed or left behind."""
        self.git("read-tree", "--reset", "-u", tree)
        self.git("clean", "-ffdxq")
        self._note(tree)

    def _note(self, tree: str) -> str:
        self.root.with_name(_HELD).write_text(tree)
        return tree

    def _linked(self, own: Sequence[str]) -> Iterator[str]:
        """CLAUDE.md is often a link, and writing what it points to would write it."""
        entries = (entry.split(None, 3) for entry in self.git.fields("ls-files", "--stage", "-z"))
        for link in (path for mode, _, _, path in entries if mode == "120000" and paths.is_protected(path, own)):
            if (target := Path(os.path.realpath(self.root / link))).is_relative_to(self.root):
                yield "/" + glob.escape(target.relative_to(self.root).as_posix())


def branches_in_use(repository: Git) -> set[str | None]:
    with _turn(repository):
        return set(repository.checkouts().values())


def _remove(root: Path, repository: Git) -> None:
    with suppress(OSError):
        root.with_name(_HELD).unlink()
    shutil.rmtree(root, ignore_errors=True)
    with suppress(OSError), _turn(repository):
        repository.succeeds("worktree", "remove", "--force", "--force", str(root))
    shutil.rmtree(root.parent, ignore_errors=True)


def _is_held(folder: Path) -> bool:
    try:
        with FileLock(folder / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _turn(repository: Git) -> FileLock:
    """git fails to list worktrees while another git has one half made, so our runs take turns."""
    return FileLock(home() / f".{hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:16]}.lock")
