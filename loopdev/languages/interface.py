"""The two seams: a `Language` is chosen for each file, and a `Toolchain` for each project."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from loopdev.errors import Rejected, WrongForm
from loopdev.languages.change import Change, Reviewer
from loopdev.languages.intent import Intent
from loopdev.languages.test_runs import Place, Selection, TestRun
from loopdev.scorer.report import Finding
from loopdev.settings import Settings
from loopdev.workspace.git import Changed, Git
from loopdev.workspace.source import Source
from loopdev.workspace.worktree import Worktree

if TYPE_CHECKING:
    from loopdev.languages.project import Project


class Definition(Protocol):
    """A function, a class or a named value. `name` is dotted, and lines are numbered from 1."""

    @property
    def name(self) -> str: ...
    @property
    def lines(self) -> range: ...
    @property
    def docstring_lines(self) -> range: ...
    @property
    def kind(self) -> str:
        """`function`, `class`, `value`, or `declaration` for an overload."""

    @property
    def is_placeholder(self) -> bool: ...
    @property
    def meaning(self) -> str:
        """Equal for two that differ only in comments and layout."""


class TestFunction(Protocol):
    @property
    def body(self) -> str:
        """All of it but its name, by which a test that was renamed is known."""

    @property
    def asserts(self) -> bool: ...
    @property
    def calls(self) -> bool: ...
    @property
    def expectations(self) -> list[str]:
        """Its shape and values, without its names."""


@dataclass(frozen=True)
class Mutant:
    path: str
    span: tuple[int, int, int]  # line, and the columns in its UTF-8
    before: str
    after: str

    @property
    def line(self) -> int:
        return self.span[0]

    @property
    def change(self) -> str:
        return f"`{self.before}` becoming `{self.after}`"

    def applied(self, source: Source) -> bytes:
        lines, (number, start, stop) = source.lines, self.span
        line = lines[number - 1].encode()
        lines[number - 1] = f"{line[:start].decode()}({self.after}){line[stop:].decode()}"
        return source.with_text("".join(lines)).to_bytes()

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.change}"


@dataclass(frozen=True)
class Missing:
    """`fatal`: too little of the project can be tested without them."""

    modules: tuple[str, ...]
    where: str
    error: str
    fatal: bool
    advice: str = ""  # what else to try


class Language:
    """As it is, this is the generic language, whose files are plain text. Another overrides what it knows."""

    name = ""
    fences: tuple[str, ...] = ()  # the tags of its code blocks, the usual one first
    has_outlines = False  # whether it finds definitions, and merges a reply by their names
    finds_omissions = False  # whether `check_edit` sees statements that were left out, or else lines are compared
    has_inline_tests = False  # whether a file of source may hold its own tests
    members_hint = ""  # tells a model where a method goes in its reply
    test_names_hint = "test_a, test_b"  # shows a model how to name tests

    # What a file is.

    def owns(self, path: str) -> bool:
        return False

    def has_bodies(self, path: str) -> bool:
        """Whether its definitions hold code, as those of a file of declarations do not."""
        return self.has_outlines

    def may_be_empty(self, path: str) -> bool:
        """Whether a file does its job by being there."""
        return False

    def is_test_module(self, path: str) -> bool:
        return False

    def may_be_test_module(self, path: str) -> bool:
        """Also where its name does not say whether it has tests or only helps them."""
        return self.is_test_module(path)

    def is_test_code(self, path: str) -> bool:
        return self.is_test_module(path)

    def is_tool_setting(self, path: str) -> bool:
        """Whether it decides what the checks check, so that the coder may not write it."""
        return False

    def toolchains(self, repository: Git, settings: Settings, base: str, here: Path) -> Sequence["Toolchain"]:
        """One for each of the repository's projects in this language, installed or not."""
        return ()

    def checks(self, *, quick: bool) -> Mapping[str, Reviewer]:
        """By name, those that need no toolchain. The `quick` ones are run on each of the coder's candidates."""
        return {}

    # Outlines.

    def definitions(self, text: str) -> Sequence[Definition]:
        """In file order. A file that does not parse has none."""
        return ()

    def find(self, text: str, name: str) -> Sequence[Definition]:
        return [each for each in self.definitions(text) if each.name == name]

    def enclosing(self, text: str, line: int) -> Definition | None:
        return next((each for each in reversed(self.definitions(text)) if line in each.lines), None)

    def show(self, text: str, name: str) -> str:
        lines = Source(text).lines
        return "\n".join("".join(lines[each.lines.start - 1 : each.lines.stop - 1]) for each in self.find(text, name))

    def skeleton(self, text: str, name: str = "") -> str:
        """The signatures of the file, or of one definition."""
        return "\n".join(each.name for each in (self.find(text, name) if name else self.definitions(text)))

    def imports(self, text: str) -> str:
        return ""

    def passages(self, text: str) -> Iterable[tuple[str, str]]:
        """Each definition's name and text, for the search index."""
        return ((each.name, self.show(text, each.name)) for each in self.definitions(text))

    def declares(self, line: str, name: str = "") -> bool:
        """Whether a definition starts there: that of `name`, or any."""
        return False

    def names_used(self, code: str, owner: str) -> set[str]:
        """The dotted names that `code`, in the class `owner`, may refer to."""
        return set()

    def meaning(self, text: str, *, docstrings: bool = True) -> str:
        """Equal for two texts that differ only in comments and layout."""
        return text

    def comments(self, text: str) -> set[str]:
        return set()

    def behaviours(self, text: str) -> Mapping[str, str]:
        """For each of the product's functions and values, what is equal for two versions that must act alike."""
        return {each.name: each.meaning for each in self.definitions(text) if each.kind in ("function", "value")}

    def swallowed_errors(self, text: str) -> Iterable[int]:
        """The lines where the product's code drops an error, whatever its kind."""
        return ()

    def wants_documentation(self, text: str, name: str) -> bool:
        """Whether others are meant to use that definition."""
        return "._" not in f".{name}"

    # What the coder sees.

    def folded(self, text: str, but: str = "") -> str:
        """With each long docstring cut to its first line, but for that of one definition."""
        return text

    def unfolded(self, before: Source, after: Source) -> Source:
        """`after` is an edit of the folded `before`."""
        return after

    def with_old_docstring(self, before: Source, after: Source, name: str) -> Source:
        return after

    def long_docstring(self, text: str, name: str) -> range | None:
        return None

    def without_placeholder(self, text: str, name: str, shown: str) -> str:
        """`shown`, without the body that only holds the place of `name`."""
        return shown

    def opening(self, text: str, name: str) -> str:
        """The lines of a placeholder that stay, up to the start of its body."""
        return ""

    # Edits. Each raises Rejected.

    def merges_by_name(self, text: str, blocks: Sequence[str]) -> bool:
        """Whether those blocks of a reply go into the file by `merged`, as against replacing all of it."""
        return self.has_outlines

    def merged(self, source: Source, path: str, code: "Code", intent: Intent) -> tuple[Source, list[str]]:
        """The file with a reply's code in it, and what its author should hear of the merge."""
        raise WrongForm("the reply has no SEARCH/REPLACE block")

    def without(self, source: Source, names: Sequence[str]) -> Source:
        return source

    def check_editable(self, text: str, what: str) -> None:
        """That it is within the limits of the parser."""

    def check_edit(
        self, before: Source, after: Source, remove: Sequence[str], intent: Intent, *, explicit: bool
    ) -> None:
        """That it parses, and has lost nothing unasked."""

    def following_move(self, text: str, path: str, new_path: str, files: Collection[str]) -> str:
        """With its references to the file at `path`, one of the repository's `files`, leading to `new_path`."""
        return text

    # Tests.

    def test_functions(self, path: str, text: str) -> Mapping[str, TestFunction]:
        """By id."""
        return {}

    def inline_tests(self, text: str) -> str:
        """Equal for two files of source whose own tests differ only in comments and layout."""
        return ""

    def with_inline_tests_of(self, source: Source, other: str) -> Source:
        """With the tests of another version of the file in place of its own."""
        return source

    def with_optional_imports(self, source: Source, planned: set[str]) -> Source:
        """Tests that load although the `planned` names do not exist yet. Their aliases are added to `planned`."""
        return source

    def unwatched(self, text: str, lines: Collection[int]) -> str:
        """What kind of code is on those lines, if it is one of which loopdev cannot tell whether a test ran it."""
        return ""

    def mutants(self, path: str, text: str, lines: Collection[int]) -> Iterable[Mutant]:
        return ()


@dataclass(frozen=True)
class Code:
    """The code of a reply, and the definition that was asked for, to follow `after`."""

    blocks: Sequence[str]
    is_fenced: bool
    definition: str = ""
    after: str = ""


class Toolchain(ABC):
    """How one project is run and checked. Its `repr` must differ wherever the results of its tests could."""

    folder: str  # where in the repository the project is: empty, or ending in a slash
    notices: tuple[str, ...]
    adds_dependencies = False
    checks_of_new_tests: tuple[str, ...] = ("lint", "format", "integrity")  # those that work before the code exists

    def owns(self, path: str) -> bool:
        """Whether it is the one to run that file of code."""
        return path.startswith(self.folder)

    def serving(self, path: str) -> "Toolchain":
        """Of a repository's toolchains, the one for that file."""
        return self

    # The environment.

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def install_command(self) -> str:
        """What the user would type, at the top of the repository, to install the project's dependencies."""

    @property
    def obstacle(self) -> str:
        """Why it cannot run at all, such as "Go is not installed". `install_command` is the fix."""
        return ""

    @property
    def caches(self) -> Sequence[Path]:
        """Folders that the sandbox may write, and that are kept between runs."""
        return ()

    @property
    def installed_in_place(self) -> Sequence[str]:
        """The folders of the checkout that the environment takes the project's own code from."""
        return ()

    def furnish(self, copy: Path) -> None:
        """Before any command, give a copy of the repository what is installed inside the user's checkout."""
        return

    @property
    def readable(self) -> Sequence[Path]:
        """What it needs in the sandbox beyond the system's folders and those on PATH."""
        return ()

    @property
    def stored_settings(self) -> Mapping[str, str]:
        """Settings as it has resolved them, for a run to keep."""
        return {}

    def variables(self, copy: Path, *, importable: bool) -> Mapping[str, str]:
        """For a command in `copy`. Without `importable`, nothing there may stand in for a tool's own modules."""
        return {}

    def faults(self) -> Iterator[tuple[bool, str, str]]:
        """For `doctor`: whether each stops a run, what it is, and the command that fixes it."""
        yield from ()

    # Tests.

    def has_tests(self, files: Collection[str]) -> bool:
        from loopdev.languages import registry

        return any(registry.is_test_module(file) and self.owns(file) for file in files)

    @abstractmethod
    def run_tests(
        self,
        project: "Project",
        copy: Path,
        files: Collection[str],
        scratch: Path,
        selection: Selection,
        timeout: float,
    ) -> TestRun: ...

    @abstractmethod
    def test_command(self, files: Sequence[str], *, here: bool = False) -> str:
        """What a person would type to run those tests: in any clone, or `here` in this environment."""

    @abstractmethod
    def test_file(self, subject: str) -> str:
        """The usual name of a file of tests for a module, or for a feature's slug."""

    def test_file_for(self, source: str, files: Collection[str]) -> str:
        """Where the tests of one file belong, existing or new. Empty to have them beside the other tests.

        `source` is empty for a change of no code.
        """
        return ""

    def check_new_test_file(self, path: str, files: Collection[str]) -> None:
        """Raises Rejected if the runner would never find tests in a new file there."""
        return

    @abstractmethod
    def test_framework(self, is_mentioned: "Mentioned") -> tuple[str, str]:
        """The one that new tests are to use, and a hint for their author."""

    def fixture_files(self, test_file: str) -> Sequence[str]:
        return ()

    def missing_modules(
        self, change: Change, base: TestRun, given: TestRun, tests: Collection[str], files: Sequence[str]
    ) -> Missing | None:
        """`given` is the run of the user's own `tests`, and `files` are those that they want changed."""
        return None

    def missing_name(self, failure: str) -> str:
        """The name for want of which a test failed, if it did."""
        return ""

    def is_own_mistake(self, failure: str, planned: Collection[str]) -> bool:
        """Whether a new test fails for a reason that the planned names will not fix."""
        return False

    def awaits_the_code(self, finding: Finding) -> bool:
        """Whether a finding in new tests may go once the code that they use exists."""
        return False

    def lacks_a_name(self, failure: str, *, collected: bool) -> bool:
        """Whether an old test failed only because something that it imports is gone."""
        return False

    def can_change_results(self, change: Change, file: Changed) -> bool:
        """Whether that edit of tests or their settings could change what old tests report."""
        return False

    def affects_other_tests(self, change: Change, file: Changed) -> bool:
        return True

    # Coverage.

    def changed_statements(self, change: Change) -> list[Place]:
        """Those inside functions."""
        return []

    def changed_code(self, change: Change) -> list[Place]:
        """Every place that a passing test must run, where some tests cannot."""
        return self.changed_statements(change)

    def changed_models(self, change: Change) -> Mapping[str, Place]:
        """The classes of an ORM whose columns changed."""
        return {}

    # Checks and repairs.

    def checks(self, *, quick: bool) -> Mapping[str, Reviewer]:
        """By name. The `quick` ones are run on each of the coder's candidates."""
        return {}

    def try_tools(self, project: "Project", root: Path) -> None:
        """Raises ToolError if a check could pass no change under the settings in `root`."""
        return

    def autofix(self, project: "Project", path: str, settings_root: Path, before: Source, after: Source) -> bytes:
        """An edited file's bytes, after the repairs that cost nothing."""
        return after.to_bytes()

    # Dependencies.

    def adding(
        self, project: "Project", worktree: Worktree, requirements: Sequence[str], osv_url: str
    ) -> tuple[dict[str, bytes], dict[str, str]]:
        """The lists and lock files that declare them, and the versions to install. Raises Rejected."""
        raise Rejected("loopdev cannot add a dependency to this project. Plan without one")

    def installed(self, project: "Project", pins: Mapping[str, str], folder: Path) -> "Project":
        """`project`, with those packages in `folder`."""
        return project

    def alters_dependencies(self, change: Change) -> bool:
        return False


class Mentioned(Protocol):
    def __call__(self, word: str) -> Iterable[str]:
        """The files of the repository that have it."""
