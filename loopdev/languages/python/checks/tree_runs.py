"""Running a tool over a whole tree, as CI does. It can load plugins, so it gets a copy, in the sandbox."""

import glob
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopdev.languages.change import TOOL_TIMEOUT, Change, Side
from loopdev.languages.python.checks import target_version
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.files import is_python, is_tool_setting
from loopdev.workspace import process
from loopdev.workspace.paths import is_named
from loopdev.workspace.scratch import scratch_folder

Files = Mapping[str, bytes | None]


@dataclass(frozen=True)
class Copy:
    change: Change
    use: Use
    root: Path
    scratch: Path
    files: tuple[str, ...]  # the tree's Python files

    @property
    def paths(self) -> list[str]:
        """What the command is given in this tree."""
        use, here = self.use, self.root / self.use.command.folder
        if use.is_given_files:
            return [f"./{use.relative(path)}" for path in self.files if use.covers(path)]
        return [name for word in use.paths for name in sorted(glob.glob(word, root_dir=here, recursive=True))]  # noqa: PTH207

    def run(
        self, command: list[str], variables: Mapping[str, str] = {}, shared: Collection[Path] = ()
    ) -> process.Finished:
        command = ["env", "LANG=C.UTF-8", "NO_COLOR=1", *(f"{k}={v}" for k, v in variables.items()), *command]
        return self.change.project.run(
            command,
            self.root,
            self.scratch,
            timeout=TOOL_TIMEOUT,
            importable=False,
            shared=tuple(shared),
            within=self.use.command.folder,
        )

    def path(self, printed: str) -> str:
        """From the top of the repository."""
        return self.use.command.path(printed).removeprefix(f"{self.root}/")


@contextmanager
def copy_of(
    change: Change, side: Side, use: Use, files: Mapping[str, bytes | None] = {}, only: Collection[str] | None = None
) -> Iterator[Copy]:
    """Under the base's settings, with `files` over it.

    A tool that reads each file by itself needs `only` some. The others are then left empty, so that it still finds
    its way through the same folders, under the same exclusions, and has little to read.
    """
    python = tuple(path for path in change.git.files(side.tree) if is_python(path) and side.has(path))
    emptied = {path: b"" for path in python if only is not None and path not in only}
    with scratch_folder() as scratch:
        root = scratch / "tree"
        change.git.export(side.tree, root)
        change.project.ignored_inputs.furnish(change.git, side.tree, root)
        for name, data in {**emptied, **_base_settings(change, side, use), **files}.items():
            if (root / name).parent.resolve().is_relative_to(root):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).unlink(missing_ok=True)
                if data is not None:
                    (root / name).write_bytes(data)
        yield Copy(change, use, root, scratch, python)


def own_settings(change: Change, use: Use) -> Files:
    """The files of settings that the change edits, as it has them."""
    head = change.head
    return {path: (head.root / path).read_bytes() if head.has(path) else None for path in _edited_settings(change, use)}


def _edited_settings(change: Change, use: Use) -> list[str]:
    named = {use.command.path(word.rpartition("=")[2]) for word in use.options}
    changed = {path for file in change.files for path in (file.before, file.after) if path and not is_python(path)}
    return [path for path in changed if path in named or is_tool_setting(path) or is_named(path, (".editorconfig",))]


def _base_settings(change: Change, side: Side, use: Use) -> Files:
    def text(path: str) -> bytes:
        before = (change.base.root / path).read_bytes()
        return target_version.carried_over(before, (side.root / path).read_bytes()) if side.has(path) else before

    return {path: text(path) if change.base.has(path) else None for path in _edited_settings(change, use)}
