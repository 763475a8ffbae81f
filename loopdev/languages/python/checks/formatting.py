"""The project's formatters, under the base's settings."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from loopdev.languages import unformatted
from loopdev.languages.change import Change, Found, NotApplicable, ToolError
from loopdev.languages.python.checks import calibration, ci_tools, formatters, linters, tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
    is_python,
)
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.git import Changed

NEIGHBOURS = 10  # files of the base that show whether a formatter is obeyed


def check(change: Change) -> Found:
    if not changed_python(change):
        raise NotApplicable("no Python file changed")
    root, project = change.base.root, change.project
    in_ci = ci_tools.uses(root, project.folder)
    uses = [*formatters.chosen(root, project, in_ci), *(use for use in in_ci if use.tool == "isort")]
    if not uses:
        raise NotApplicable("the project configures no formatter")
    after = ci_tools.uses(change.head.root, project.folder, ci_tools.FORMATTERS)
    successors = _successors(uses, after)

    def findings(use: Use) -> Iterable[Finding]:
        if use in successors:
            return _unformatted_by_successor(change, use)
        return linters.findings(change, use) if use.tool == "isort" else _findings(change, use, after)

    return tools.each_of([*uses, *successors], project, findings)


def _successors(uses: list[Use], after: list[Use]) -> list[Use]:
    """The formatters that CI is to run after the change, if they replace one that it ran before."""
    before = {use.tool for use in uses if use.command.source and use.tool in ci_tools.FORMATTERS}
    is_replaced = before - {use.tool for use in after}
    return [use for use in after if use.blocks and use.tool not in before] if is_replaced else []


def _unformatted_by_successor(change: Change, use: Use) -> Iterator[Finding]:
    head = change.head.root
    for path in _covered(change, use, head):
        code = (head / path).read_bytes()
        if lines := unformatted.lines(code, formatters.formatted(use, code, path, head, change.project)):
            yield _finding(use, path, min(lines), enforced=True)


def _after_the_change(use: Use, after: list[Use]) -> list[Use]:
    """What CI is to run in its place. It keeps the base's options, and stays if the change only drops it."""
    versions = [each.command.version for each in after if each.tool == use.tool]
    if versions and use.command.version not in versions:
        return [replace(use, command=replace(use.command, version=versions[0]))]
    return [use] if versions or not after else after


def _covered(change: Change, use: Use, root: Path) -> dict[str, Changed]:
    """Without those that do not parse, which lint reports."""
    covered = ((path, file) for path, file in changed_python(change) if formatters.covers(use, path, root))
    return {path: file for path, file in covered if outline.parse_or_empty(change.head.text(path)).body}


def _finding(use: Use, path: str, line: int, *, enforced: bool) -> Finding:
    severity, tool = Severity.HIGH if enforced else Severity.LOW, use.program
    return Finding("format", Axis.STYLE, severity, f"{tool} would reformat this", path, line, tool)


def _findings(change: Change, use: Use, after: list[Use]) -> list[Finding]:
    try:
        found = list(_unformatted(change, use, after))
    except ToolError:
        tools.try_on_the_base(use, lambda: formatters.formatted(use, b"", "a.py", change.base.root, change.project))
        raise
    return calibration.calibrated(change, use, found, lambda: _unformatted_neighbours(change, use, found))


def _unformatted_neighbours(change: Change, use: Use, found: list[Finding]) -> list[calibration.Breach]:
    """Of the base's files nearest to those that would block."""
    base, blocking = change.base, [each.path for each in found if each.severity.blocks]
    python = (path for path in change.git.files(base.tree) if is_python(path) and base.has(path))
    nearest = sorted(python, key=lambda path: -max(len(posixpath.commonpath([path, each])) for each in blocking))
    breaches = []
    for path in islice((each for each in nearest if formatters.covers(use, each, base.root)), NEIGHBOURS):
        code = (base.root / path).read_bytes()
        with suppress(ToolError):  # a file that does not parse shows nothing
            if formatters.formatted(use, code, path, base.root, change.project) != code:
                breaches.append((path, use.program))
    return breaches


def _unformatted(change: Change, use: Use, after: list[Use]) -> Iterator[Finding]:
    base, head, project = change.base.root, change.head.root, change.project
    for path, file in _covered(change, use, base).items():
        code = (head / path).read_bytes()
        if not (blocks := unformatted.places(code, formatters.formatted(use, code, path, base, project))):
            continue
        was_python = file.before in changed_python_before(change)
        old = (base / file.before).read_bytes() if file.before and was_python else b""
        old_blocks = unformatted.places(old, formatters.formatted(use, old, path, base, project))
        if use.command.source:
            # A base that CI accepts can differ here, under another version. Each such place excuses one.
            was_covered = formatters.covers(use, file.before or path, base)
            enforced = use.blocks and (len(blocks) > len(old_blocks) or not was_covered)
            now = _after_the_change(use, after) if enforced else []
        else:
            # Where the base was not formatted either, nothing can be enforcing it for this file.
            enforced, now = not old_blocks, formatters.by_settings(head, project)
        # Nothing will object where the change brings another formatter, or a version or settings that it follows.
        if enforced and now:
            enforced = now[0].tool == use.tool and formatters.formatted(now[0], code, path, head, project) != code
        differing = {number for block in blocks for number in block}
        if lines := (differing & file.added) or (differing if enforced else set()):
            yield _finding(use, path, min(lines), enforced=enforced)
