"""What is in a tree, in pieces small enough for a prompt. Reads the worktree as it stands."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from posixpath import commonpath

from loopdev.editing import index
from loopdev.editing.excerpt import excerpt, headings
from loopdev.errors import Rejected
from loopdev.languages import registry
from loopdev.languages.registry import language_of
from loopdev.workspace import paths
from loopdev.workspace.git import GitError
from loopdev.workspace.worktree import Worktree

MAX_SECTION_BYTES = 20_000
MAX_HITS = 30
MAX_HELPER_BYTES = 2000

_RULES = re.compile(
    r"(?i)(?:\.github/|docs/|\.gitlab/merge_request_templates/|\.claude/)?"
    r"(?:agents\.md|claude\.md|contributing(?:\.\w+)?|pull_request_template(?:\.md|/[^/]+)|default\.md)"
)
_NOISE = re.compile(r"(?i)\.(?:png|jpe?g|gif|ico|svg|woff2?|ttf|pdf|gz|zip|whl|so|pyc|lock|mo|po)$")


def section(title: str, body: str, limit: int = MAX_SECTION_BYTES) -> str:
    """A titled, fenced piece of a prompt. No text in `body` can close the fence."""
    if len(body) > limit:
        body = body[:limit].rpartition("\n")[0] + "\n[cut here: the rest is not shown]"
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", body)), default=0))
    return f"### {title}\n{fence}\n{body.replace(chr(13), '').rstrip()}\n{fence}"


@dataclass(frozen=True)
class RepoMap:
    worktree: Worktree

    def files(self) -> dict[str, int]:
        return {path: size for path, size in self._all_files().items() if not _NOISE.search(path)}

    def _all_files(self) -> dict[str, int]:
        listed = self.worktree.git.files(self.worktree.tree())
        return {path: size for path, size in listed.items() if not self._is_private(path)}

    def text(self, path: str) -> str:
        """Empty for a file that cannot be shown."""
        try:
            text = "" if self._is_private(path) else self.worktree.read(path).text
        except Rejected:
            return ""
        return "" if "\0" in text else text

    def source_bytes(self) -> int:
        return sum(size for path, size in self.files().items() if registry.has_outline(path))

    def listing(self, limit: int) -> str:
        """Files by folder with their size in KB. Over `limit`, the least likely folders are only counted."""
        folders: dict[str, list[str]] = {}
        hidden: dict[str, list[PurePosixPath]] = {}
        for path, size in self._all_files().items():
            file = PurePosixPath(path)
            if kind := _NOISE.search(path):
                hidden.setdefault(kind[0], []).append(file.parent)
            else:
                name = file.name + (f" ({size // 1000}K)" if size >= 1000 else "")
                folders.setdefault(f"{file.parent}/", []).append(name)
        lines = {folder: f"{folder}: {', '.join(names)}" for folder, names in folders.items()}
        for suffix, parents in hidden.items():
            lines[suffix] = f"{commonpath(parents) or '.'}/: {len(parents)} *{suffix} in or below it, not shown"

        def likelihood(folder: str) -> tuple[bool, bool, int]:
            return (
                any(registry.has_outline(name.partition(" (")[0]) for name in folders[folder]),
                not registry.is_test_code(f"{folder}x"),
                -folder.count("/"),
            )

        excess = sum(map(len, lines.values())) + len(lines) - limit
        for folder in sorted(folders, key=likelihood):
            if excess > 0:
                short = f"{folder}: {len(folders[folder])} files"
                excess, lines[folder] = excess - len(lines[folder]) + len(short), short
        return section("Files of the repository, by folder", "\n".join(sorted(lines.values())), limit)

    def rule_files(self) -> list[str]:
        """The project's own instructions to contributors."""
        return sorted(filter(_RULES.fullmatch, self.files()), key=lambda path: ("/" in path, path))[:5]

    def rules(self) -> list[str]:
        return [section(f"Project rules: {path}", self.text(path), 4000) for path in self.rule_files()]

    def whole(self, path: str, limit: int = MAX_SECTION_BYTES) -> str:
        return section(path, self.text(path), limit)

    def overview(self, path: str, limit: int = 8000) -> str:
        """A file that is small, the skeleton of a large module, or the start of anything else."""
        text = self.text(path)
        if len(text) <= limit or not registry.has_outline(path):
            return section(path, text, limit)
        return section(f"{path} (skeleton)", language_of(path).skeleton(text), limit)

    def passages(self, path: str, subject: str, limit: int) -> str:
        text = self.text(path)
        shown = excerpt(text, subject, limit, headings(text) if paths.is_prose(path) else ())
        return section(path + (" (parts of it)" if len(text) > limit else ""), shown)

    def definition(self, reference: str, *, folded: bool = False) -> str | None:
        """`path::Name`, or a bare name that is looked for everywhere. `folded` cuts long docstrings short."""
        has_path = registry.has_outline(reference.partition("::")[0])
        path, _, name = reference.partition("::") if has_path else reference.rpartition("::")
        name = name.replace("::", ".").strip()
        candidates = [path] if path else dict.fromkeys(p for p, _, _ in self.grep(name.rpartition(".")[2], word=True))
        for candidate in filter(registry.has_outline, candidates):
            text = language_of(candidate).folded(self.text(candidate)) if folded else self.text(candidate)
            if source := language_of(candidate).show(text, name):
                return section(f"{candidate}::{name}", source)
        return None

    def search(self, text: str) -> str:
        hits = sorted(
            self.grep(text), key=lambda hit: (not registry.has_outline(hit[0]), registry.is_test_code(hit[0]))
        )
        rows = [f"{self._place(path, number)}: {line.strip()[:160]}" for path, number, line in hits[:MAX_HITS]]
        more = [f"and {len(hits) - MAX_HITS} more"] if len(hits) > MAX_HITS else []
        return section(f"Search for {text!r}", "\n".join(rows + more) or "no match")

    def lines(self, path: str, first: int, last: int) -> str:
        return section(
            f"{path}, lines {first} to {last}", "\n".join(self.text(path).split("\n")[max(first, 1) - 1 : last])
        )

    def users(self, name: str) -> list[str]:
        """References to the definitions that mention `name`, source before tests."""
        word = next((part for part in reversed(name.split(".")) if not part.startswith("__")), name)
        found = {}
        for path, number, line in self.grep(word, word=True)[:200]:
            if registry.has_outline(path):
                user = language_of(path).enclosing(self.text(path), number)
                if user and user.kind == "function" and not language_of(path).declares(line, word):
                    found[f"{path}::{user.name}"] = registry.is_test_code(path)
        return sorted(found, key=found.__getitem__)

    def used_by(self, references: Iterable[str], kind: str, limit: int) -> Iterator[tuple[str, str]]:
        """The small definitions of a `kind` that those use in their own files, each with its user, in `limit` bytes."""
        seen = set(references := list(references))
        for reference in references:
            path, _, name = reference.partition("::")
            language, text, name = language_of(path), self.text(path), name.replace("::", ".")
            if not language.has_outlines:
                continue
            code = language.show(language.folded(text), name)
            used = language.names_used(code, name.rpartition(".")[0] or name)
            for each in (each for each in language.definitions(text) if each.kind == kind and each.name in used):
                other = f"{path}::{each.name}"
                if other not in seen and not f"{each.name}.".startswith(f"{name}."):
                    seen.add(other)
                    if (size := len(self.definition(other, folded=True) or "")) <= limit:
                        limit -= size
                        yield other, reference

    def helpers_of(self, tests: Iterable[str]) -> Iterator[str]:
        """The constants and functions of their own files that those tests use."""
        tests = list(tests)
        used = (each for kind in ("value", "function") for each, _ in self.used_by(tests, kind, MAX_HELPER_BYTES))
        return (self.definition(each, folded=True) or "" for each in used)

    def ranked(self, request: str, count: int) -> list[index.Hit]:
        """The definitions, outside the tests, that use the request's rarer words most."""
        return index.search(self.worktree.git, self.worktree.tree(), self.text, request, count)

    def grep(self, text: str, *, word: bool = False) -> list[tuple[str, int, str]]:
        if not text.strip() or not text.isprintable():
            return []
        rows = self._git_grep("--line-number", "--no-column", *(["--word-regexp"] if word else []), "-e", text)
        return [(path, int(number), line) for path, number, line in rows]

    def _git_grep(self, *args: str) -> Iterator[list[str]]:
        try:
            output = self.worktree.git("grep", "--no-color", "-I", "--fixed-strings", "--null", *args)
        except GitError:  # no match
            return
        rows: Iterable[list[str]] = (row.split("\0", 2) for row in output.decode(errors="replace").split("\n")[:-1])
        yield from (row for row in rows if len(row) > 1 and not self._is_private(row[0]))

    def _is_private(self, path: str) -> bool:
        return paths.is_env(path) or path in self.worktree.encrypted

    def _place(self, path: str, number: int) -> str:
        owner = language_of(path).enclosing(self.text(path), number)
        return f"{path}:{number}" + (f" in {owner.name}" if owner else "")
