"""What a project's own command gives to pytest."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from loopdev.languages.ci_commands import Command, files
from loopdev.languages.python.testing.setup.base_files import Base, is_known

# These choose tests or change how they run. Any other is about reports, or belongs to a plugin that may be absent.
_KEPT = {"-m", "-k", "-W", "-p", "-c", "-o", "--override-ini", "--ignore", "--ignore-glob", "--deselect", "--ds"}
_KEPT |= {"--dc", "--import-mode", "--asyncio-mode", "--pythonwarnings"}
_KEPT_FLAGS = {"--strict-markers", "--strict-config", "--nomigrations", "--no-migrations", "--runxfail"}
_WITH_VALUE = {*_KEPT, "--doctest-glob", "--cov", "--cov-report", "--cov-config", "--junitxml", "--junit-xml", "-n"}
_WITH_VALUE |= {"--basetemp", "--rootdir", "--tb", "--durations", "--maxfail", "--timeout", "--dist", "--color"}


def is_pytest(command: Command) -> bool:
    return started(command)[:1] in (("pytest",), ("py.test",))


def started(command: Command) -> tuple[str, ...]:
    """The module or the script that it runs, and its arguments, without `python` or `coverage run`."""
    words = command.words
    if command.runs("coverage", "run") or re.fullmatch(r"(?:python|pypy)[\d.]*", command.program):
        rest = list(words[2 if command.program == "coverage" else 1 :])
        while rest and rest[0].startswith("-"):
            takes_value = rest[0] in ("-W", "-X", "--source", "--rcfile", "--omit", "--include", "--data-file")
            del rest[: 1 + takes_value]
        return tuple(rest)
    return words


def split(words: Sequence[str], with_value: Collection[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """The options with their values, and the other words."""
    options, others, rest = [], [], list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith("-"):
            others.append(word)
        elif word in with_value:
            options.append((word, rest.pop(0) if rest and not rest[0].startswith("--") else ""))
        elif word[:2] in with_value:
            options.append((word[:2], word[2:].removeprefix("=")))
        else:
            options.append((word.partition("=")[0], word.partition("=")[2]))
    return options, others


def parts(command: Command) -> tuple[list[tuple[str, str]], list[str]]:
    return split(started(command)[1:], _WITH_VALUE)


def arguments(base: Base, command: Command) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Its options that decide results, and its paths from the top of the repository."""
    options, others = parts(command)
    kept = [(name, value) for name, value in options if name in _KEPT and value and is_known(value)]
    flags = [name for name, _ in options if name in _KEPT_FLAGS]
    places = [path for path in map(command.path, others or ["."]) if path.startswith(base.folder) and base.has(path)]
    return (*(word for option in kept for word in option), *flags), tuple(places)


def without_tests(base: Base) -> list[str]:
    """The folders that have a conftest.py and no module of tests, as one of benchmarks often does."""
    folders = (path.removesuffix("conftest.py") for path in base.files if path.endswith("/conftest.py"))
    inside = (each for each in folders if each.startswith(base.folder) and each != base.folder)
    return [each for each in inside if not any(path.startswith(each) for path in base.test_modules)]


def ignoring(base: Base, root: Path, commands: Sequence[Command]) -> tuple[str, ...]:
    """Options that leave out those which no command collects. Their conftest may need plugins that the tests do not.

    There are none where the settings make tests of other files than the usual ones.
    """
    runs = [each for each in commands if is_pytest(each) and (not each.folder or base.has(each.folder.rstrip("/")))]
    places = [place for each in runs for place in _places(base, each)]
    if not places or "." in places or re.search("python_files|--doctest", settings_text(root, base.folder)):
        return ()
    searched = [f"{each}/" for each in places if not each.endswith(".py")]  # a module that is named is no usual test
    unused = (f for f in without_tests(base) if not any(f.startswith(each) or each.startswith(f) for each in searched))
    return tuple(f"--ignore=./{folder.removeprefix(base.folder)}" for folder in unused)


def _places(base: Base, command: Command) -> list[str]:
    """Where it may look. A word that names no file is the value of some plugin's option."""
    words = parts(command)[1]
    if "--pyargs" in command.words or not all(map(is_known, words)):
        return ["."]
    paths = (command.path(word.partition("::")[0]) for word in words)
    return [path for path in paths if path == "." or base.has(path)] or [command.path(".")]


def settings_text(root: Path, folder: str) -> str:
    """The sections of the project's files that hold pytest's settings."""
    names = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
    texts = (files.text(root, folder + name) for name in names)
    return "".join(each for text in texts for each in re.findall(r"(?ms)^\[(?:tool[.:])?pytest\b.*?(?=^\[|\Z)", text))
