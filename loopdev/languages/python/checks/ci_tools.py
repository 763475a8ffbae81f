"""The formatters, linters and type checkers that a project's CI and pre-commit run."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pathspec

from loopdev.languages import ci_commands
from loopdev.languages.ci_commands import Command
from loopdev.languages.python.environment import layout

FORMATTERS = ("black", "ruff format", "yapf", "autopep8", "blue", "ufmt")
LINTERS = ("ruff check", "flake8", "pycodestyle", "pyflakes", "pylint", "pydocstyle")
TYPE_CHECKERS = ("mypy", "pyright", "basedpyright", "ty check", "pyrefly check", "pyre", "pytype")
UNSUPPORTED = ("yapf", "autopep8", "blue", "ufmt", "ty check", "pyrefly check", "pyre", "pytype")
TOOLS = (*FORMATTERS, "isort", *LINTERS, *TYPE_CHECKERS)

# loopdev decides how a tool reports, where it writes, and that it changes and installs nothing.
_OUR_FLAGS = {
    *("--check", "--check-only", "--diff", "--df", "--color", "--quiet", "-q", "--verbose", "-v", "-vv", "--silent"),
    *("--fix", "--no-fix", "--fix-only", "--show-fixes", "--exit-non-zero-on-fix", "--exit-non-zero-on-format"),
    *("--no-cache", "--show-source", "--statistics", "--count", "--benchmark", "--tee", "--outputjson", "--watch"),
    *("--install-types", "--non-interactive", "--show-absolute-path", "--cache-fine-grained", "--"),
}
_OUR_OPTIONS = {
    *("--output-format", "--format", "--output-file", "--output", "--msg-template", "--cache-dir", "--jobs", "-j"),
    *("--workers", "--junit-xml", "--python-executable", "--pythonpath", "--venvpath", "--required-version"),
}
_OUR_SHORT_OPTIONS = {"pylint": "-f", "ruff check": "-o", "mypy": "-O", "black": "-W"}
# The value of one of these may well be the name of a file.
_TAKES_A_PATH = re.compile(
    r"--[\w-]*(?:config|config-file|exclude|ignore|ignore-paths|skip|skip-glob|rcfile|project|package|module|src|src-path)"
    r"|--settings[\w-]*|--sp|--source-roots|--include|--match[\w-]*|--known[\w-]*|--application[\w-]*|-[pms]"
)
_NO_VERDICT = {"--version", "--help", "-h", "--exit-zero", "--verifytypes", "--show-settings", "--show-files"}


@dataclass(frozen=True)
class Use:
    """One way in which a project runs a tool. With no `command.source`, its settings chose it, and no CI.

    `paths` are relative to the command's folder. Without `blocks`, CI runs it and does not fail by it.
    """

    tool: str
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    command: Command = field(default_factory=Command)
    blocks: bool = True

    @property
    def program(self) -> str:
        return self.tool.split()[0]

    @property
    def is_given_files(self) -> bool:
        """By pre-commit, or by a command such as `git ls-files`."""
        hook = self.command.hook
        return bool(hook and hook.pass_filenames) or any("$" in path for path in self.paths)

    def covers(self, path: str) -> bool:
        """Whether the command reaches the file. The tool's own settings may still exclude it."""
        hook = self.command.hook
        if hook and hook.pass_filenames and hook.covers(path):
            return True
        if hook and hook.pass_filenames and not self.paths:
            return False
        places = [self.command.path("." if "$" in each else each) for each in self.paths or ["."]]
        return "." in places or pathspec.GitIgnoreSpec.from_lines(f"/{each}" for each in places).match_file(path)

    def relative(self, path: str) -> str:
        return posixpath.relpath(path, self.command.folder or ".")

    def value(self, option: str) -> str | None:
        words = [part for word in self.options for part in (word.split("=", 1) if word[0] == "-" else [word])]
        return "".join(words[words.index(option) + 1 :][:1]) if option in words else None

    def not_run(self, why: str) -> str:
        return f"{self.command.source} runs {self.program}, {why}"


def uses(root: Path, folder: str, tools: Collection[str] = TOOLS) -> list[Use]:
    """Those of `tools` that bear on the project in `folder`."""
    commands = ci_commands.commands(root)
    compared = {each.source for each in commands if each.runs("git", "diff") or each.runs("git", "status")}
    alike: dict[object, dict[object, Use]] = {}
    for use in (use for command in commands for use in _parsed(command, root, command.source in compared)):
        if use.tool in tools and _bears_on(use, folder):
            group = alike.setdefault((use.tool, use.paths, use.command.folder, use.command.hook, use.blocks), {})
            group.setdefault(use.options, use)
    # Of a matrix, such as mypy for every version of Python, the two ends are enough.
    return [use for group in alike.values() for use in _ends(list(group.values()))]


def is_left_out(use: Use, root: Path) -> bool:
    """Whether only its settings chose the tool, in a project that does have CI."""
    return not use.command.source and bool(ci_commands.commands(root))


def _ends(found: list[Use]) -> list[Use]:
    return found if len(found) <= 3 else [found[0], found[-1]]


def _bears_on(use: Use, folder: str) -> bool:
    places = [PurePosixPath(use.command.path(re.sub(r"[^/]*[*$].*", "", each))) for each in use.paths or ["."]]
    return any(place.is_relative_to(folder) or PurePosixPath(folder).is_relative_to(place) for place in places)


def _parsed(command: Command, root: Path, compared: bool) -> Iterator[Use]:
    """`compared` says that CI looks for rewritten files afterwards."""
    words = list(command.words)
    if command.program == "ruff" and not {*words[1:2]} & {"check", "format", "clean", "version", "rule", "config"}:
        words.insert(1, "check")  # as its early versions were run
    tool = next((each for each in TOOLS if words[: len(each.split())] == each.split()), None)
    if tool is None or _NO_VERDICT & {*words} or not (root / command.folder).is_dir():
        return
    given = {*words}
    reports = given & {"--check", "--check-only", "-c"} or ("--diff" in given and tool != "black" and tool != "isort")
    rewrites = not reports if tool in ("black", "ruff format", "isort") else "--fix-only" in given
    options, paths = _split(tool, words[len(tool.split()) :], root / command.folder)
    if paths and not any("$" in each or _located(each, root / command.folder) for each in paths):
        return  # it checks what CI generates or fetches
    yield Use(tool, options, paths, command, blocks=not rewrites or compared or command.hook is not None)


def _split(tool: str, words: Sequence[str], folder: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The options that decide what the tool finds, and the paths that it is given."""
    options, paths, rest = list[str](), list[str](), list(words)
    flags = _OUR_FLAGS | {"isort": {"-c"}, "ruff check": {"--force-exclude"}, "ruff format": {"--force-exclude"}}.get(
        tool, set()
    )
    while rest:
        word = rest.pop(0)
        if not word.startswith("-"):
            paths += [_located(word, folder) or word] if word else []
        elif word not in flags:
            name = word.partition("=")[0]
            ours = name in _OUR_OPTIONS or name == _OUR_SHORT_OPTIONS.get(tool) or name.endswith("-report")
            option = [word]
            if name == word and rest and rest[0] and not rest[0].startswith("-"):
                takes_a_path = _TAKES_A_PATH.fullmatch(word) and not word.startswith("--no-")
                option += [rest.pop(0)] if ours or takes_a_path or not _located(rest[0], folder) else []
            options += [] if ours or re.search(r"\$[\w{(]", " ".join(option)) else option
    return tuple(options), tuple(paths)


def _located(word: str, folder: Path) -> str | None:
    """The path that it names, if any. It may name a package that CI has installed, as pylint's often does."""
    # Unlike Path.exists, this does not raise for a word that is too long to be a name.
    if "*" in word or "$(" in word or posixpath.exists(folder / word):
        return word
    packages = (each / word.replace(".", "/") for each in (folder, *layout.source_folders(folder)))
    return next((posixpath.relpath(each, folder) for each in packages if posixpath.isdir(each)), None)
