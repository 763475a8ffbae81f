"""Which of ruff's rules a project holds its code to."""

import json
import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from loopdev.languages.change import Change
from loopdev.languages.project import Project
from loopdev.languages.python.checks import ci_tools, tool_settings, tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import is_python
from loopdev.workspace.scratch import scratch_folder

DEFAULT = ("E4", "E7", "E9", "F")  # ruff's own, until 0.16 added some 350 more
_WIDENED = (0, 16)
_ABOUT_RULES = re.compile(r"RUF10[0-2]")  # that a comment names a rule which is unused, renamed or unknown


def chosen(root: Path, project: Project, uses: list[Use]) -> list[Use]:
    """CI's `uses` of ruff. Its settings alone count only where CI runs no other linter for the code."""
    settings = tool_settings.ruff(interpreter_of(project).homes(root))
    if linters := [use for use in uses if use.tool in ci_tools.LINTERS and use.tool != "pydocstyle"]:
        return [_with_older_defaults(use, settings or {}, project) for use in linters if use.tool == "ruff check"]
    return [] if settings is None else [_with_older_defaults(Use("ruff check"), settings, project)]


def upgraded(use: Use, change: Change) -> Use | None:
    """The same command at the newer version that the change pins, or that runs once it has dropped the pin."""
    after = ci_tools.uses(change.head.root, change.project.folder, [use.tool])
    pins = {each.command.version or tools.version_here(each, change.project) for each in after}
    newest = max(pins, key=_numbers, default="")
    if use.command.version not in pins and () < _numbers(use.command.version) < _numbers(newest):
        return replace(use, command=replace(use.command, version=newest))
    return None


def findings(use: Use, code: bytes, path: str, root: Path, project: Project, *args: str) -> list[dict[str, Any]]:
    """Without those that the version which CI pins would not report. Their fixes may not suit it either."""
    options = _options(use, *args)
    found = tools.ruff_check([*options, f"--stdin-filename={use.relative(path)}", "-"], root, project, code, use)
    pinned = tools.other_pin(use, project)
    return [each for each in found if not pinned or _is_checked_by(pinned, each["code"] or "")]


def breaches(use: Use, root: Path, project: Project) -> list[tuple[str, str]]:
    """Each file in `root` that the command reaches, with each rule that it breaks."""
    folder = "." if use.command.source else project.folder or "."
    found = tools.ruff_check([*_options(use), folder], root, project, use=use)
    paths = {name: os.path.relpath(Path(name).resolve(), root.resolve()) for name in {f["filename"] for f in found}}
    covered = {name for name, path in paths.items() if is_python(path) and use.covers(path)}
    return [(paths[each["filename"]], each["code"]) for each in found if each["filename"] in covered]


def is_enforced(use: Use, finding: dict[str, Any]) -> bool:
    """A plain `ruff check --fix` passes once it has fixed a finding."""
    words = use.command.words
    forgives = "--fix" in words and "--exit-non-zero-on-fix" not in words and not use.command.hook
    return use.blocks and not (forgives and finding["fix"] and finding["fix"].get("applicability") == "safe")


def _options(use: Use, *more: str) -> list[str]:
    """ruff refuses a flag that it is given twice."""
    return [*dict.fromkeys(each for each in ("--force-exclude", *more) if each not in use.options), *use.options]


def _is_checked_by(version: str, rule: str) -> bool:
    """Whether that other version of ruff has the rule, and would judge as the one here does."""
    added = _first_versions().get(rule)
    return not _ABOUT_RULES.fullmatch(rule) and (added is None or added <= _numbers(version))


@cache
def _first_versions() -> dict[str, tuple[int, ...]]:
    """By rule, the version that gave it the status that it has in our ruff."""
    with scratch_folder() as folder:
        rules = json.loads(tools.run("ruff", ["rule", "--all", "--output-format=json"], folder))
    return {rule["code"]: _numbers(status["since"]) for rule in rules for status in rule["status"].values()}


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _with_older_defaults(use: Use, settings: dict[str, Any], project: Project) -> Use:
    """A new ruff takes the few old default rules, unless the project has shown that it meets the many new ones."""
    pinned, here = _numbers(tools.other_pin(use, project)), _numbers(tools.version_here(use, project))
    is_older = () < pinned < _WIDENED <= here if use.command.source else tools.is_ours(use, project)
    rules = {**settings, **settings.get("lint", {})}
    selects = "select" in rules or "extend" in rules or use.value("--config") is not None
    if selects or not is_older:
        return use
    # A `select` on the command line would discard the file's own adjustments.
    select = [*DEFAULT, *rules.get("extend-select", ())]
    ignore = [*rules.get("ignore", ()), *rules.get("extend-ignore", ())]
    return replace(use, options=(*use.options, f"--config=lint = {{select = {select}, ignore = {ignore}}}"))
