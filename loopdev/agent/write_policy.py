"""The one policy of what a model may write, as the coder or as a step that acts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import tomli

from loopdev import leaks
from loopdev.errors import NeedsPermission, Rejected
from loopdev.languages import registry
from loopdev.workspace import paths
from loopdev.workspace.worktree import Worktree

REPORTS = ".loopflow/"  # loops keep their reports here, also where git ignores it


@dataclass(frozen=True)
class WritePolicy:
    """Each check raises Rejected, with the reason for the model. The worktree has the scope and the protected files."""

    worktree: Worktree
    allowed: Sequence[str] = ("*",)  # patterns, as in .gitignore
    trusted: bool = False  # with CI files and agents' instructions
    spares_the_checks: bool = False  # it may change no test, and no setting of the tools that check it
    frozen: Sequence[str] = ()  # tests, wherever they are
    new_tests: bool = False  # a new file may lie outside the scope
    generated: str = ""  # a file that a planned command writes. Test data beside it, such as snapshots, may change too

    @classmethod
    def of_the_coder(cls, worktree: Worktree, frozen: Sequence[str] = (), generated: str = "") -> "WritePolicy":
        return cls(worktree, spares_the_checks=True, frozen=frozen, generated=generated)

    def check_place(self, path: str) -> Path:
        """For any change of a file, by a command too."""
        worktree = self.worktree
        if not self.allowed:
            raise Rejected(f"this step may change no file, and so not {path}")
        if not paths.is_within(path, self.allowed):
            raise Rejected(f"this step may change only {', '.join(self.allowed)}, and so not {path}")
        if inner := [name for name in worktree.git.submodules(worktree.tree()) if path.startswith(f"{name}/")]:
            raise Rejected(f"{path} belongs to the submodule {inner[0]}, which is another repository")
        target = paths.inside(worktree.root, path)
        worktree.check_unprotected(path, trusted=self.trusted, for_tests=self.new_tests)
        if self.spares_the_checks and registry.is_tool_setting(path) and not worktree.is_allowed(path):
            raise NeedsPermission(
                f"{path} is protected: the coder may not change the settings of the tools that check it"
            )
        is_frozen = path in self.frozen and not registry.has_inline_tests(path)  # there, `check_tests_stay` guards them
        if self.spares_the_checks and (is_frozen or (registry.is_test_code(path) and not self._is_snapshot(path))):
            raise Rejected(f"{path} belongs to the tests, which the coder may not write")
        return target

    def check_editable(self, path: str) -> None:
        """For a change that a model writes out as text."""
        paths.inside(self.worktree.root, path)
        self.check_place(path)
        if "\0" in (text := self.worktree.read(path).text):
            raise Rejected(f"{path} is binary, or in UTF-16, and cannot be edited")
        registry.language_of(path).check_editable(text, path)
        if self.worktree.git.is_ignored(path) and (self.spares_the_checks or not path.startswith(REPORTS)):
            raise Rejected(f"{path} is ignored by git, so it could not be kept")

    def check_removable(self, path: str) -> None:
        if not self.check_place(path).is_file():
            raise Rejected(f"there is no file {path} to delete or move")

    def check_movable(self, path: str, new_path: str) -> None:
        self.check_removable(path)
        if paths.is_credential(path) or paths.is_env(path):
            raise Rejected(f"{path} may hold secrets, which its name keeps from models, so it cannot be moved")
        if self.check_place(new_path).exists():
            raise Rejected(f"{path} cannot be moved to {new_path}, which already exists")
        if self.worktree.git.is_ignored(new_path):
            raise Rejected(f"{new_path} is ignored by git, so it could not be kept")

    def check_tests_stay(self, path: str, before: str, after: str) -> None:
        """For the tests inside a file of source."""
        language = registry.language_of(path)
        is_guarded = self.spares_the_checks and registry.has_inline_tests(path)
        if is_guarded and language.inline_tests(before) != language.inline_tests(after):
            raise Rejected(f"it changes the tests inside {path}, which the coder may not write. Leave them out")

    def _is_snapshot(self, path: str) -> bool:
        is_data = not (registry.has_outline(path) or paths.is_foreign_test(path))
        return bool(self.generated) and is_data and PurePosixPath(path).parent == PurePosixPath(self.generated).parent


def check_content(path: str, before: str, after: str) -> None:
    if after.count(leaks.MARKER) > before.count(leaks.MARKER):
        raise Rejected(f"{leaks.MARKER} hides a secret, and must not be written to {path}. Edit around its line")
    if any(after[leak.start : leak.end] not in before for leak in leaks.find(after)):
        raise Rejected(f"{path} would hold what looks like a secret")
    if PurePosixPath(path).name == "pyproject.toml" and _own_settings(before) != _own_settings(after):
        raise Rejected(f"[tool.loopdev] in {path} is protected: no model may ever change loopdev's own settings")


def _own_settings(pyproject: str) -> object:
    with suppress(tomli.TOMLDecodeError, RecursionError, AttributeError):
        return tomli.loads(pyproject.removeprefix("\ufeff")).get("tool", {}).get("loopdev")
    return None


def allowed_edits(worktree: Worktree, base: str, commit: str) -> list[str]:
    """The changed files that only --allow-edit let a model write."""
    if not worktree.allow_edit:
        return []
    changed = worktree.git.fields("diff", "--name-only", "--no-renames", "-z", base, commit)
    allowed = filter(worktree.is_allowed, changed)
    return [path for path in allowed if paths.is_protected(path, worktree.protected) or registry.is_tool_setting(path)]
