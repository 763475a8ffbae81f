"""Reading a repository, and writing objects and refs to it. Only `as_the_user` can touch a checkout or its index."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar, cast

from loopdev.errors import BadInput, NotVerified
from loopdev.workspace import process

T = TypeVar("T")

# An inherited GIT_DIR or GIT_INDEX_FILE, as inside a hook, would aim every command at the user's checkout.
_KEPT = (
    *("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES"),
    *("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_", "GIT_HTTP_", "GIT_ALLOW_PROTOCOL"),  # what a push needs
)
_OPTIONS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "checkout.workers=0",
    "core.fsync=loose-object,reference",  # what the ledger names must survive the power cut that it survives
)
WHOLE_TREE = ("-c", "core.sparseCheckout=false")  # a copy has every file, whatever the user's checkout leaves out
LARGE_BYTES = 5_000_000  # a larger file is compared as a whole, and not by its lines
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--src-prefix=a/", "--dst-prefix=b/")
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class GitError(NotVerified):
    pass


def environment() -> dict[str, str]:
    """Ours, for git and for the programs that run it."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(_KEPT)}
    return {**kept, "GIT_TERMINAL_PROMPT": "0"}


@dataclass(frozen=True)
class Changed:
    """A file that differs between two trees. `before` is None for a new file, `after` for a deleted one.

    `added` has the numbers of its new lines, and none for a file of over LARGE_BYTES.
    """

    before: str | None
    after: str | None
    added: frozenset[int]


@dataclass(frozen=True)
class Git:
    """`flags` go before each command."""

    root: Path
    flags: tuple[str, ...] = ()

    @classmethod
    def around(cls, folder: Path) -> "Git":
        try:
            return cls(Path(cls(folder).text("rev-parse", "--show-toplevel")))
        except GitError as error:
            raise BadInput(
                f"{folder} is not in a git repository that can be used ({error}). "
                "Change to your project's folder, or type: git init && git add -A && git commit -m start"
            ) from None

    def __call__(self, *args: str, env: Mapping[str, str] = {}, stdin: bytes = b"") -> bytes:
        command = [
            "git",
            "--literal-pathspecs",
            "--no-optional-locks",
            *(f for o in _OPTIONS for f in ("-c", o)),
            *self.flags,
            *args,
        ]
        done = process.run(command, self.root, timeout=600, env={**environment(), **env}, stdin=stdin, brief=True)
        if done.code != 0:
            raise GitError(f"git {args[0]}: {done.tail}")
        return done.stdout

    def using(self, *flags: str) -> "Git":
        return Git(self.root, (*self.flags, *flags))

    @cached_property
    def folder(self) -> Path:
        """The git folder that all the repository's worktrees share."""
        return Path(self.text("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def as_the_user(self, *args: str) -> None:
        """With their hooks, for the commands that publish or land work."""
        done = process.run(["git", *args], self.root, timeout=1800, env={**environment(), **self._identity})
        if done.code != 0:
            raise GitError(f"git {args[0]}: {done.tail}")

    def text(self, *args: str, env: Mapping[str, str] = {}, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*args, env=env, stdin=stdin)).rstrip("\n")

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self(*args)).split("\0")[:-1]

    def succeeds(self, *args: str, env: Mapping[str, str] = {}, stdin: bytes = b"") -> bool:
        try:
            self(*args, env=env, stdin=stdin)
        except GitError:
            return False
        return True

    def start(self, message: str) -> None:
        """Make the folder a repository, with all that it holds as the first commit."""
        self("init", "--quiet", "--initial-branch=main")
        self("add", "--all")
        self("commit", "--quiet", "--no-gpg-sign", "--message", message, env=self._identity)

    def commit_of(self, revision: str) -> str:
        try:
            return self.text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            if not self.succeeds("rev-parse", "--verify", "HEAD"):
                raise BadInput("this repository has no commit yet. Type: git add -A && git commit -m start") from None
            raise BadInput(f"unknown revision {revision!r}. To see the branches, type: git branch --all") from None

    def tree_of(self, revision: str) -> str:
        return self.text("rev-parse", f"{revision}^{{tree}}")

    def files(self, tree: str) -> dict[str, int]:
        """The size of each regular file. Links and submodules are left out."""
        return dict(_remembered(self, Git._files, tree))

    def _files(self, tree: str) -> dict[str, int]:
        entries = (entry.split(None, 4) for entry in self.fields("ls-tree", "-r", "-l", "-z", "--full-tree", tree))
        return {path: int(size) for mode, _, _, size, path in entries if mode.startswith("100")}

    def entries(self, tree: str) -> dict[str, tuple[str, str]]:
        """The mode and the object of each path."""
        entries = (entry.split(None, 3) for entry in self.fields("ls-tree", "-r", "-z", "--full-tree", tree))
        return {path: (mode, name) for mode, _, name, path in entries}

    def submodules(self, tree: str) -> dict[str, str]:
        """The commit that each is pinned at."""
        entries = (entry.split(None, 3) for entry in self.fields("ls-tree", "-r", "-d", "-z", "--full-tree", tree))
        return {path: commit for _, kind, commit, path in entries if kind == "commit"}

    def has(self, name: str) -> bool:
        return self.succeeds("cat-file", "-e", name)

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    def branch_of(self, revision: str) -> str | None:
        """The branch that `revision` names, by its name here or on a remote. None for a detached HEAD or a tag."""
        name = self.text("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision)
        match = re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)", name)
        return match[1] if match else None

    def resolve(self, name: str) -> str | None:
        try:
            return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        except GitError:
            return None

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def checkouts(self) -> dict[Path, str | None]:
        """Each worktree of the repository, with the branch that it has checked out."""
        records = (record.splitlines() for record in self.text("worktree", "list", "--porcelain").split("\n\n"))
        fields = [dict(line.partition(" ")[::2] for line in record) for record in records]
        return {Path(each["worktree"]): each.get("branch", "").removeprefix("refs/heads/") or None for each in fields}

    def config(self, key: str) -> str | None:
        try:
            return self.text("config", "--get", key)
        except GitError:
            return None

    def files_mentioning(self, words: Iterable[str], tree: str) -> list[str]:
        patterns = os.fsencode("\n".join(sorted(words)))
        try:
            hits = self("grep", "-lzwF", "--no-color", "-f", "-", tree, stdin=patterns) if patterns else b""
        except GitError:  # no match
            return []
        return [hit.partition(":")[2] for hit in os.fsdecode(hits).split("\0")[:-1]]

    def is_ignored(self, path: str) -> bool:
        return self.succeeds("--no-literal-pathspecs", "check-ignore", "--quiet", f"./{path}")

    def diff(self, before: str, after: str, *paths: str, context: int = 3) -> str:
        git = self.using("-c", f"core.bigFileThreshold={LARGE_BYTES}")
        return git("diff", *_PLAIN_DIFF, f"-U{context}", before, after, "--", *paths).decode(errors="replace")

    def size(self, before: str, after: str) -> dict[str, int]:
        """Files changed, and lines added and removed."""
        rows = [
            row.split("\t") for row in self.text("diff", *_PLAIN_DIFF, "--numstat", before, after).split("\n") if row
        ]
        added, removed = (sum(int(row[n]) for row in rows if row[n].isdigit()) for n in (0, 1))
        return {"files": len(rows), "added": added, "removed": removed}

    def changes(self, before: str, after: str) -> tuple[Changed, ...]:
        return _remembered(self, Git._changes, before, after)

    def _changes(self, before: str, after: str) -> tuple[Changed, ...]:
        fields = iter(self.fields("diff", *_PLAIN_DIFF, "--name-status", "-z", before, after))
        changes, sizes = [], self.files(after)
        for status in fields:
            old = next(fields)
            new = next(fields) if status[0] in "RC" else old
            by_line = status != "D" and sizes.get(new, 0) <= LARGE_BYTES
            added = self._added_lines(before, after, old, new) if by_line else frozenset[int]()
            changes.append(Changed(None if status == "A" else old, None if status == "D" else new, added))
        return tuple(changes)

    def _added_lines(self, before: str, after: str, old: str, new: str) -> frozenset[int]:
        # --text: a .gitattributes line must not be able to hide a file's changes by calling it binary.
        patch = self("diff", *_PLAIN_DIFF, "--text", "-U0", "--inter-hunk-context=0", before, after, "--", old, new)
        hunks = re.findall(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", patch, re.MULTILINE)
        return frozenset(n for start, count in hunks for n in range(int(start), int(start) + int(count or 1)))

    def untracked(self, leaving: Iterable[str] = ()) -> list[str]:
        """But for ignored files, caches and environments. A repository inside this one ends in a slash."""
        environments = (*self.root.glob("*/pyvenv.cfg"), *self.root.glob("*/*/pyvenv.cfg"))
        junk = ("__pycache__", "node_modules", *leaving, *(f"/{c.parent.relative_to(self.root)}" for c in environments))
        return self.fields("ls-files", "--others", "--exclude-standard", "-z", *(f"--exclude={name}" for name in junk))

    def blob(self, name: str) -> bytes:
        return self("cat-file", "blob", name)

    def export(self, tree: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git = self.using(*WHOLE_TREE)
            git("read-tree", tree, env=index)
            git("checkout-index", "--all", f"--prefix={folder}/", env=index)

    def commit(self, tree: str, parent: str, message: str, merging: str | None = None) -> str:
        text, parents = message.replace("\0", "").encode(), ["-p", parent, *(["-p", merging] if merging else [])]
        return self.text("commit-tree", "--no-gpg-sign", tree, *parents, env=self._identity, stdin=text)

    def merged(self, commit: str) -> str:
        """The tree of HEAD merged with `commit`. Only for a worktree of our own."""
        self("merge", "--no-commit", "--no-ff", "--no-verify-signatures", commit, env=self._identity)
        return self.text("write-tree")

    def picked(self, commit: str) -> str:
        """The tree of HEAD with the change that `commit` made. Only for a worktree of our own."""
        self("cherry-pick", "--no-commit", commit, env=self._identity)
        return self.text("write-tree")

    def new_branch(self, name: str, commit: str, receipts: str | None = None) -> str:
        """Create `name`, or `name-2` and so on where it is taken. A ref of that name under `receipts` comes with it."""
        for candidate in (name, *(f"{name}-{number}" for number in range(2, 100))):
            orders = "".join(f"create {under}{candidate} {commit}\n" for under in ("refs/heads/", receipts) if under)
            if self.succeeds("update-ref", "--stdin", env=self._identity, stdin=orders.encode()):
                return candidate
        raise GitError(f"cannot create the branch {name}. If a branch is named {name.split('/')[0]!r}, rename it")

    def move(self, ref: str, commit: str, expected: str | None = None) -> None:
        self("update-ref", ref, commit, *([expected] if expected else []), env=self._identity)

    def moved(self, ref: str, commit: str, expected: str | None) -> bool:
        """Only from `expected`, which is None for a ref that must not exist."""
        return self.succeeds("update-ref", ref, commit, expected or "", env=self._identity)

    @cached_property
    def _identity(self) -> dict[str, str]:
        """The user's own where git knows it, else ours."""
        fallback = {"NAME": "loopdev", "EMAIL": "loopdev@localhost"}
        missing = [who for who in ("AUTHOR", "COMMITTER") if not self.succeeds("var", f"GIT_{who}_IDENT")]
        return {f"GIT_{who}_{part}": value for who in missing for part, value in fallback.items()}


def _remembered(git: Git, question: Callable[..., T], *revisions: str) -> T:
    """What an id names never changes, so a run asks git about it once, and not at every stage."""
    is_fixed = all(map(_OBJECT_ID.fullmatch, revisions))
    return cast(T, _answer(git, question, *revisions)) if is_fixed else question(git, *revisions)


@lru_cache(maxsize=12)
def _answer(git: Git, question: Callable[..., object], *revisions: str) -> object:
    return question(git, *revisions)
