"""One command that a project's CI or pre-commit runs."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

UNKNOWN = "${CI_VALUE}"  # stands for what only running CI would tell


@dataclass(frozen=True)
class Hook:
    """Which files pre-commit gives to a hook. A path must match every pattern of `files`, and none of `exclude`."""

    id: str
    files: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    pass_filenames: bool = True
    is_bare: bool = False  # it runs in an environment of its own, with no plugin

    def covers(self, path: str) -> bool:
        return all(re.search(each, path) for each in self.files) and not any(re.search(e, path) for e in self.exclude)


@dataclass(frozen=True)
class Command:
    """`words` start with the program's bare name. A word that only CI can fill in still holds its `$`."""

    words: tuple[str, ...] = ()
    folder: str = ""  # from the top of the repository: empty, or ending in a slash
    variables: Mapping[str, str] = field(default_factory=dict)
    source: str = ""  # the CI file, or pre-commit's, that leads to it
    version: str = ""  # of the program, where a hook, an action or a wrapper pins one
    hook: Hook | None = None  # a hook also fails when it rewrites a file

    @property
    def program(self) -> str:
        return self.words[0]

    def runs(self, *words: str) -> bool:
        return self.words[: len(words)] == words

    def with_words(self, words: Sequence[str]) -> "Command":
        return replace(self, words=tuple(words))

    def with_variables(self, variables: Mapping[str, str]) -> "Command":
        return replace(self, variables={**self.variables, **variables})

    def path(self, name: str) -> str:
        """From the top of the repository, for a `name` that is relative to the command's folder."""
        return posixpath.normpath(posixpath.join(self.folder, name))

    def within(self, folder: str) -> "Command":
        """As after `cd folder`. What only CI can fill in is most often the checkout itself."""
        if "$" in folder:
            folder = posixpath.relpath(re.sub(r"^.*\$[^/]*/?", "", folder) or ".", self.folder or ".")
        path = self.path(folder)
        return replace(self, folder="" if path == "." else f"{path}/")
