"""Carrying out actions in a worktree. Every change, by an edit or by a command, passes the same rules."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from loopdev import leaks, posix
from loopdev.agent.actions import Action
from loopdev.agent.permissions import Permissions
from loopdev.agent.write_policy import WritePolicy, check_content
from loopdev.editing import edits, replacements
from loopdev.editing.repomap import RepoMap
from loopdev.errors import Rejected
from loopdev.languages.change import TOOL_TIMEOUT
from loopdev.languages.intent import UNSTATED, Intent
from loopdev.languages.project import Project
from loopdev.languages.registry import language_of
from loopdev.ledger.steps import Done
from loopdev.workspace import paths
from loopdev.workspace.source import Source
from loopdev.workspace.worktree import Worktree

MAX_FILE = 20_000_000  # bytes of a file that a command may leave
MAX_CHANGED = 2000  # files, by one command

_DROPPINGS = (
    ".coverage",
    ".coverage.*",
    "*.egg-info",
    "*.pyc",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    "db.sqlite3",  # any of Django's commands may leave one
)


@dataclass(frozen=True)
class CoderRules:
    """What sets a feature's coder apart from a loop's step."""

    frozen: Sequence[str]  # files of tests
    intent: Intent
    autofix: Callable[[str, Source, Source], bytes]  # of a path, before and after an edit
    generators: Mapping[str, str]  # each planned command, and a file that it writes
    hides_history: bool = False  # other commits hold tests that are kept from it


@dataclass
class Toolbox:
    """The files and commands that one step may use.

    `tree` is the work as it stands, and commands keep their home and /tmp in `scratch`.
    """

    worktree: Worktree
    project: Project
    permissions: Permissions
    scratch: Path
    tree: str
    timeout: int | None = None
    coder: CoderRules | None = None
    _held: str = field(default="", init=False)

    def seen(self) -> RepoMap:
        """What git ignores, such as a build, stays from one action to the next."""
        if self._held != self.tree:
            self.worktree.switch(self.tree)
            self._held = self.tree
        return RepoMap(self.worktree)

    def forget(self) -> None:
        """Something else has used the worktree."""
        self._held = ""

    def do(self, action: Action, limit: int) -> Done:
        """A refusal is a result too. `limit` is in characters."""
        repo, code = self.seen(), None
        target = action.target if action.kind in ("run", "search") else self._relative(action.target)
        try:
            match action.kind:
                case "read":
                    result = self._read(target, limit)
                case "search":
                    hits = [f"{path}:{number}: {line.strip()[:200]}" for path, number, line in repo.grep(target)]
                    result = "\n".join(hits) or "No line has that exact text."
                case "list":
                    result = self._listed(target)
                case "run":
                    result, code = self._run(target)
                case "move":
                    result = self._move(*map(self._relative, target.partition(" -> ")[::2]))
                case "delete":
                    self._policy().check_removable(target)
                    result = self._keep(self.worktree.write({target: None}))
                case _:
                    result = self._write(target, action)
        except Rejected as error:
            result = Done.refused("", error).result
        except OSError as error:
            self._held, result = "", Done.refused("", error.strerror).result
        result = leaks.redact(clipped(result, 1_000_000).replace(f"{self.worktree.root}/", ""))
        return Done(action=leaks.redact(str(action)), result=clipped(result, limit), code=code)

    def _policy(self, command: str = "") -> WritePolicy:
        if self.coder:
            return WritePolicy.of_the_coder(self.worktree, self.coder.frozen, self.coder.generators.get(command, ""))
        return WritePolicy(self.worktree, self.permissions.files, self.permissions.trusted)

    def _keep(self, tree: str) -> str:
        self._held = self.tree = tree
        return "Done."

    def _move(self, path: str, new_path: str) -> str:
        if not new_path:
            raise Rejected("a move is written as old/path -> new/path")
        self._policy().check_movable(path, new_path)
        return self._keep(self.worktree.move(path, new_path))

    def _relative(self, path: str) -> str:
        return path.strip().removeprefix(f"{self.worktree.root}/").removeprefix("./")

    def _read(self, wanted: str, limit: int) -> str:
        part = re.fullmatch(r"(.+):(\d{1,9})-(\d{0,9})", wanted)
        path, first, last = (part[1], max(1, int(part[2])), int(part[3] or 0)) if part else (wanted, 1, 0)
        if paths.is_env(path) or path in self.worktree.encrypted:
            raise Rejected(f"{path} may hold secrets, and no model may read it")
        if not paths.inside(self.worktree.root, path).is_file():
            raise Rejected(f"there is no file {path}")
        if "\0" in (text := self.worktree.read(path).text):
            raise Rejected(f"{path} is binary, or in UTF-16")
        lines = leaks.redact(text).splitlines(keepends=True)
        shown = "".join(lines[first - 1 : last or None])
        if len(shown) <= limit:
            return shown or f"(It has {len(lines)} lines.)"
        shown = shown[: limit - 150].rpartition("\n")[0] or shown[: limit - 150]
        end = first + shown.count("\n")
        return f"{shown}\n[That was lines {first} to {end} of {len(lines)}. For more, read :{end + 1}-]"

    def _listed(self, folder: str) -> str:
        prefix = f"{folder.strip('/')}/".lstrip("/") if folder != "." else ""
        found = {path: size for path, size in self.seen().files().items() if path.startswith(prefix)}
        return "\n".join(f"{path} ({size} bytes)" for path, size in found.items()) or f"There is no folder {folder}."

    def _write(self, path: str, action: Action) -> str:
        self._policy().check_editable(path)
        before, language = self.worktree.read(path), language_of(path)
        if action.kind == "write":
            after = before.with_text(action.body.replace("\n", before.newline))
        elif before.text and replacements.found_in(action.body):
            after = replacements.apply(before, action.body)
        else:
            raise Rejected("an edit needs a file with text in it, and SEARCH/REPLACE blocks")
        check_content(path, before.text, after.text)
        self._policy().check_tests_stay(path, before.text, after.text)
        if action.kind == "write" and replacements.found_in(after.text) and not replacements.found_in(before.text):
            raise Rejected("SEARCH/REPLACE blocks belong in an edit, and a write holds the whole file")
        # A step may take out whole definitions, and need not fix a file that was broken.
        if not language.has_outlines or language.meaning(before.text) != before.text:
            names = [each.name for each in language.definitions(before.text)] if action.kind == "edit" else []
            # A small coder that retypes a file often leaves parts of it out.
            intent, explicit = (self.coder.intent, action.kind == "edit") if self.coder else (UNSTATED, True)
            edits.check(before, after, path, intent, remove=names, explicit=explicit)
        after = after.with_line_ends_of(before)
        self._keep(
            self.worktree.write({path: self.coder.autofix(path, before, after) if self.coder else after.to_bytes()})
        )
        return f"Done. It has {len(after.lines)} lines."

    def _run(self, command: str) -> tuple[str, int | None]:
        if not self.permissions.may_run(command):
            allowed = ", ".join(self.permissions.commands)
            raise Rejected(f"this step may run only: {allowed}" if allowed else "this step may run no command")
        git, root = self.worktree.git, self.worktree.root
        self.project.ignored_inputs.furnish(git, self.tree, root)
        try:
            # So that `git diff` and `git status` show the work, as they would in a checkout.
            new = git("diff", "--name-only", "--no-renames", "--diff-filter=A", "-z", "HEAD", self.tree)
            git("read-tree", "--reset", "HEAD")
            if new:
                git("add", "-Nf", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=new)
            served, is_hidden = self.project.for_tests(), self.coder and self.coder.hides_history
            with served.without_history(git) if is_hidden else nullcontext(served) as project:
                done = project.run(posix.shell(command), root, self.scratch, timeout=self.timeout or TOOL_TIMEOUT)
        finally:
            git("read-tree", "--reset", self.tree)
        out, err = (each.decode(errors="replace").rstrip() for each in (done.stdout, done.stderr))
        parts = (
            out,
            err and f"[stderr]\n{err}",
            f"[{done.stopped or f'exit {done.code}'}]",
            *self._settled(self._policy(command)),
        )
        return "\n".join(filter(None, parts)), done.code

    def _settled(self, policy: WritePolicy) -> list[str]:
        """Keep what a command changed, and undo what it may not. Says what was undone."""
        git, kept, undone = self.worktree.git, list[str](), list[str]()
        ignored_inputs = self.project.ignored_inputs
        git.succeeds("update-index", "-q", "--refresh")
        edited = git.fields("diff-files", "--name-only", "--ignore-submodules", "-z")
        changed = sorted({*edited, *git.untracked(_DROPPINGS)} - {*ignored_inputs.files, *ignored_inputs.decrypted})
        for path in changed if len(changed) <= MAX_CHANGED else ():
            try:
                self._check_change(policy, path, new=path not in edited)
                kept.append(path)
            except (Rejected, OSError) as error:
                undone.append(f"[Undone: {error}.]")
        if len(changed) > MAX_CHANGED:
            undone.append(f"[Undone: it changed more than {MAX_CHANGED} files.]")
        if kept:
            self._keep(self.worktree.take(kept))
        if undone:
            self.worktree.switch(self.tree)
        return list(dict.fromkeys(undone))[:5]

    def _check_change(self, policy: WritePolicy, path: str, *, new: bool) -> None:
        target = policy.check_place(path)
        blob = b"" if new else self.worktree.git("cat-file", "blob", f"{self.tree}:{path}")
        before = blob.replace(b"\0", b"").decode(errors="replace")
        if not os.path.lexists(target):
            policy.check_tests_stay(path, before, "")
            return
        if not target.is_file() or target.stat().st_size > MAX_FILE:
            raise Rejected(f"{path} is no plain file of up to {MAX_FILE:,} bytes")
        after = target.read_bytes().replace(b"\0", b"").decode(errors="replace")
        check_content(path, before, after)
        policy.check_tests_stay(path, before, after)


def clipped(text: str, limit: int) -> str:
    """Its start and more of its end, where a program says how it went."""
    if len(text) <= limit:
        return text
    return (
        f"{text[: limit // 3]}\n[{len(text) - limit:,} characters are left out]\n{text[-(limit - limit // 3 - 40) :]}"
    )
