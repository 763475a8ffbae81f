"""Repairs that cost no request: a missing standard import, ruff's safe fixes, and the project's formatters.

They touch only the lines that an edit wrote, and the imports that it left unused.
"""

import builtins
import collections
import dataclasses
import difflib
import functools
import itertools
import math
import pkgutil
import re
import sys
import sysconfig
import typing
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from loopdev.errors import Rejected
from loopdev.languages.change import ToolError
from loopdev.languages.project import Project
from loopdev.languages.python.checks import ci_tools, formatters, ruff_rules, tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.files import is_test_module
from loopdev.languages.python.syntax import merge, outline
from loopdev.languages.python.syntax.snippet import Snippet
from loopdev.workspace.source import Source

ROUNDS = 3  # one fix can make room for another
MAX_RANGES = 6  # formatted in a file that the formatter would not leave as it is

# Names that mean one thing only. Where two modules have one, the later wins.
_HOMES = {
    **{name: "typing" for name in typing.__all__ if name[0].isupper()},
    **{name: each.__name__ for each in (itertools, functools) for name in dir(each) if name[0].islower()},
    **dict.fromkeys(collections.__all__, "collections"),
    **dict.fromkeys(("Callable", "Collection", "Iterable", "Iterator", "Mapping", "Sequence"), "collections.abc"),
    **{each.__name__: each.__module__ for each in (math.ceil, math.floor, math.gcd, math.sqrt, dataclasses.dataclass)},
    **{"Decimal": "decimal", "Enum": "enum", "Fraction": "fractions", "Path": "pathlib", "deepcopy": "copy"},
    **{"contextmanager": "contextlib", "suppress": "contextlib", "timedelta": "datetime"},
}
# These are also everyday names of variables, and one that was forgotten is no reason for an import.
_AMBIGUOUS = {"array", "cache", "cmd", "code", "count", "grp", "parser", "queue", "site", "stat", "this", "token"}
_IN_DATETIME = r"datetime\.(?:date\b|datetime|time\b|timedelta|timezone|UTC)"


@dataclass(frozen=True)
class Autofix:
    """`root` holds the settings that count: the base's."""

    path: str
    root: Path
    project: Project

    def fixed(self, before: Source, after: Source) -> bytes:
        after.to_bytes()  # raises, if the file's encoding cannot hold it
        with suppress(ToolError, Rejected):  # the checks will report it
            after = self._with_imports(before, after)
            for _ in range(ROUNDS):
                if (fixed := self._with_ruff_fixes(before, after)) == after:
                    break
                after = fixed
        for use in (each for each in self._uses if each.tool == "isort" and each.covers(self.path)):
            with suppress(ToolError, Rejected):
                after = self._sorted(use, before, after)
        for use in formatters.chosen(self.root, self.project, self._uses):
            with suppress(ToolError, Rejected):
                after = self._formatted(use, before, after) if formatters.covers(use, self.path, self.root) else after
        return after.to_bytes()

    @functools.cached_property
    def _uses(self) -> list[Use]:
        return ci_tools.uses(self.root, self.project.folder)

    def _with_imports(self, before: Source, after: Source) -> Source:
        new = _written(before, after)
        found = tools.ruff_check(["--isolated", "--select=F821", "-"], self.root, stdin=_utf8(after))
        names = {each["message"].split("`")[1] for each in found if each["code"] == "F821" and _rows(each) <= new}
        text = "".join(after.lines[number - 1] for number in sorted(new))
        lines = [line for name in sorted(names) for line in _import_of(name, text)]
        return merge.merge(after, Snippet.parse("\n".join(lines))) if lines else after

    def _with_ruff_fixes(self, before: Source, after: Source) -> Source:
        new, lines, free_from = _written(before, after), after.lines, math.inf
        every = [each for each in self._findings(after) if each["fix"] and each["fix"]["applicability"] == "safe"]
        found = [each for each in every if _is_wanted(each, new)]
        if any(each["code"] == "I001" for each in found) and any(f["code"] == "I001" for f in self._findings(before)):
            found = [each for each in found if each["code"] != "I001"]  # the old imports were in no order
        if all(outline.is_import(n) for n in outline.parse_or_empty(after.text).body if new & {*outline.span(n)}):
            found = [each for each in found if each["code"] != "F401"]  # a later unit will use them
        found += self._left_unused(before, [each for each in every if each["code"] == "F401" and not _rows(each) & new])
        for finding in sorted(found, key=lambda each: -max(_rows(each))):
            edits = finding["fix"]["edits"]
            if max(edit["end_location"]["row"] for edit in edits) < free_from:
                free_from = min(edit["location"]["row"] for edit in edits)
                for edit in reversed(edits):
                    _apply(edit, lines)
        return after.with_text("".join(lines))

    def _left_unused(self, before: Source, unused: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Old imports whose last use the edit removed. Outside the tests, others than standard ones may be exports."""
        unused = [each for each in unused if is_test_module(self.path) or _is_standard(each)]
        old = [each for each in self._findings(before) if each["code"] == "F401"] if unused else []
        kept = {row for each in unused if each["message"] in {one["message"] for one in old} for row in _rows(each)}
        return [each for each in unused if not _rows(each) & kept]  # one fix takes all the unused names of a statement

    def _findings(self, source: Source) -> list[dict[str, Any]]:
        code, uses = _utf8(source), ruff_rules.chosen(self.root, self.project, self._uses)
        if not uses:
            args = ["--isolated", "--select=E4,E7,F", f"--stdin-filename={self.path}", "-"]
            return tools.ruff_check(args, self.root, stdin=code)
        covering = (use for use in uses if use.covers(self.path))
        return [each for use in covering for each in ruff_rules.findings(use, code, self.path, self.root, self.project)]

    def _sorted(self, use: Use, before: Source, after: Source) -> Source:
        def sort(source: Source) -> Source:
            return source.with_text(
                formatters.with_sorted_imports(use, _utf8(source), self.root, self.project).decode()
            )

        return sort(after) if sort(before) == before else after

    def _formatted(self, use: Use, before: Source, after: Source) -> Source:
        def format_(source: Source, lines: range | None = None) -> Source:
            code = formatters.formatted(use, _utf8(source), self.path, self.root, self.project, lines)
            return source.with_text(code.decode())

        if format_(before) == before:
            return format_(after)
        for numbers in list(_runs(_written(before, after)))[::-1][:MAX_RANGES]:
            if not _moves(after, formatted := format_(after, numbers), set(numbers)):
                after = formatted
        return after


def _utf8(source: Source) -> bytes:
    try:
        return source.text.encode()
    except UnicodeEncodeError:
        raise Rejected("the file is not valid text") from None


def _import_of(name: str, code: str) -> Iterator[str]:
    if name in _AMBIGUOUS or hasattr(builtins, name):
        return
    if name == "datetime" and not re.search(_IN_DATETIME, code):
        yield "from datetime import datetime"
    elif name in sys.stdlib_module_names and re.search(rf"\b{name}\.\w", code):
        parts = set(re.findall(rf"\b{name}\.(\w+)", code))
        spec = PathFinder.find_spec(name, [sysconfig.get_path("stdlib")])
        inner = {each.name for each in pkgutil.iter_modules((spec and spec.submodule_search_locations) or [])} & parts
        yield from [f"import {name}.{part}" for part in sorted(inner)] or [f"import {name}"]
    elif name in _HOMES and (name[0].isupper() or re.search(rf"@{name}\b|\b{name}[(.]", code)):
        yield f"from {_HOMES[name]} import {name}"


def _is_wanted(finding: dict[str, Any], new: set[int]) -> bool:
    """An unused import of the project's own may be an export, or there for a later unit."""
    if finding["code"] == "F401" and not _is_standard(finding):
        return False
    return bool(_rows(finding) & new) if finding["code"] == "I001" else _rows(finding) <= new


def _is_standard(unused_import: dict[str, Any]) -> bool:
    return unused_import["message"].split("`")[1].partition(".")[0] in sys.stdlib_module_names


def _rows(finding: dict[str, Any]) -> set[int]:
    """The lines that its fix would change, or else its own. An edit that ends at a line's start leaves that line."""
    spans = finding["fix"]["edits"] if finding["fix"] else [finding]
    ends = ((each["location"]["row"], each["end_location"]) for each in spans)
    return {finding["location"]["row"]} | {n for a, b in ends for n in range(a, b["row"] + (b["column"] > 1))}


def _apply(edit: dict[str, Any], lines: list[str]) -> None:
    start, end = edit["location"], edit["end_location"]
    head = "".join(lines[start["row"] - 1 : start["row"]])[: start["column"] - 1]
    tail = "".join(lines[end["row"] - 1 : end["row"]])[end["column"] - 1 :]
    lines[start["row"] - 1 : end["row"]] = Source(head + edit["content"] + tail).lines


def _changes(before: Source, after: Source) -> Iterator[tuple[range, range]]:
    """The line numbers on each side of every difference."""
    for kind, a, b, c, d in difflib.SequenceMatcher(None, before.lines, after.lines).get_opcodes():
        if kind != "equal":
            yield range(a + 1, b + 1), range(c + 1, d + 1)


def _written(before: Source, after: Source) -> set[int]:
    return {number for _, numbers in _changes(before, after) for number in numbers}


def _moves(before: Source, after: Source, allowed: set[int]) -> bool:
    """Whether a line that is not `allowed` was changed."""
    return any(not allowed.issuperset(numbers) for numbers, _ in _changes(before, after))


def _runs(numbers: set[int]) -> Iterator[range]:
    for start in sorted(number for number in numbers if number - 1 not in numbers):
        yield range(start, next(stop for stop in itertools.count(start) if stop not in numbers))
