"""Which formatters a project uses, and what they make of a file."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

import tomli

from loopdev.languages.ci_commands import pre_commit
from loopdev.languages.project import Project
from loopdev.languages.python.checks import ci_tools, tool_settings, tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.workspace.source import Source

_BLACK_EXCLUDES = r"/(\.eggs|\.nox|\.tox|\.venv|__pypackages__|_build|buck-out|build|dist|venv)/"


def chosen(root: Path, project: Project, uses: list[Use]) -> list[Use]:
    """Of CI's `uses`, those that format code. Where CI has none: pre-commit's, or else the one that has settings."""
    found = [use for use in uses if use.tool in ci_tools.FORMATTERS]
    in_ci = {use.tool for use in found if use.blocks and use.command.source != pre_commit.CONFIG}
    return [use for use in found if use.tool in in_ci or not in_ci] or by_settings(root, project)


def by_settings(root: Path, project: Project) -> list[Use]:
    tool = tool_settings.formatter(interpreter_of(project).homes(root))
    return [Use(tool)] if tool else []


def covers(use: Use, path: str, root: Path) -> bool:
    """black does not apply its exclusions to a file that is named to it, as loopdev names each."""
    if not use.covers(path) or use.tool != "black" or use.is_given_files or use.relative(path) in use.paths:
        return use.covers(path)
    homes = [root / folder for folder in PurePosixPath(path).parents]
    home = next((each for each in homes if tool_settings.table(each, "black") is not None), root)
    settings = tool_settings.table(home, "black") or {}
    with suppress(ValueError):
        if config := use.value("--config"):
            settings = tomli.loads(Source.read(root / use.command.path(config)).text).get("tool", {}).get("black", {})

    def matches(option: str, default: str, names: list[str]) -> bool:
        pattern = use.value(f"--{option}") or settings.get(option) or settings.get(option.replace("-", "_")) or default
        try:
            return bool(pattern) and any(re.search(pattern, n, re.VERBOSE if "\n" in pattern else 0) for n in names)
        except (re.error, TypeError):
            return bool(default)  # black refuses it too, and says why

    inside = (root / path).relative_to(home)
    names = [f"/{inside}", *(f"/{folder}/" for folder in inside.parents[:-1])]
    excluded = matches("exclude", _BLACK_EXCLUDES, names) or matches("extend-exclude", "", names)
    return matches("include", r"\.pyi?$", names[:1]) and not excluded


def formatted(use: Use, code: bytes, path: str, root: Path, project: Project, lines: range | None = None) -> bytes:
    """`code`, or only those `lines` of it, as the formatter would write it at `path` under the settings in `root`."""
    ruff = use.program == "ruff"
    args = ["format", "--no-cache", "--force-exclude"] if ruff else ["--quiet"]
    if lines:
        args += [f"--range={lines[0]}-{lines.stop}" if ruff else f"--line-ranges={lines[0]}-{lines[-1]}"]
    args += [*use.options, f"--stdin-filename={use.relative(path)}", "-"]
    return tools.run(use.program, args, root, project, code, use) or code


def with_sorted_imports(use: Use, code: bytes, root: Path, project: Project) -> bytes:
    """isort is not told the file's name, since it skips one that `root` does not hold."""
    return (
        tools.run("isort", [*(each for each in use.options if each != "--filter-files"), "-"], root, project, code, use)
        or code
    )
