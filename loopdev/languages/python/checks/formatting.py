"""The project's formatters, under the base's settings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from loopdev.languages import unformatted
from loopdev.languages.change import Change, Found, NotApplicable, ToolError
from loopdev.languages.python.checks import ci_tools, formatters, linters, tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
)
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.git import Changed


def check(change: Change) -> Found:
    if not changed_python(change):
        raise NotApplicable("no Python file changed")
    root, project = change.base.root, change.project
    in_ci = ci_tools.uses(root, project.folder)
    uses = [*formatters.chosen(root, project, in_ci), *(use for use in in_ci if use.tool == "isort")]
    if not uses:
        raise NotApplicable("the project configures no formatter")
    successors = _successors(change, uses)

    def findings(use: Use) -> Iterable[Finding]:
        if use in successors:
            return _unformatted_by_successor(change, use)
        return linters.findings(change, use) if use.tool == "isort" else _findings(change, use)

    return tools.each_of([*uses, *successors], project, findings)


def _successors(change: Change, uses: list[Use]) -> list[Use]:
    """The formatters that CI is to run after the change, if they replace one that it ran before."""
    before = {use.tool for use in uses if use.command.source and use.tool in ci_tools.FORMATTERS}
    now = ci_tools.uses(change.head.root, change.project.folder, ci_tools.FORMATTERS)
    return [use for use in now if use.blocks and use.tool not in before] if before - {use.tool for use in now} else []


def _unformatted_by_successor(change: Change, use: Use) -> Iterator[Finding]:
    head = change.head.root
    for path in _covered(change, use, head):
        code = (head / path).read_bytes()
        if lines := unformatted.lines(code, formatters.formatted(use, code, path, head, change.project)):
            yield _finding(use, path, min(lines), enforced=True)


def _after_the_change(change: Change, use: Use) -> list[Use]:
    """What CI is to run in its place. It keeps the base's options, and stays if the change only drops it."""
    now = ci_tools.uses(change.head.root, change.project.folder, ci_tools.FORMATTERS)
    versions = [each.command.version for each in now if each.tool == use.tool]
    if versions and use.command.version not in versions:
        return [replace(use, command=replace(use.command, version=versions[0]))]
    return [use] if versions or not now else now


def _covered(change: Change, use: Use, root: Path) -> dict[str, Changed]:
    """Without those that do not parse, which lint reports."""
    covered = ((path, file) for path, file in changed_python(change) if formatters.covers(use, path, root))
    return {path: file for path, file in covered if outline.parse_or_empty(change.head.text(path)).body}


def _finding(use: Use, path: str, line: int, *, enforced: bool) -> Finding:
    severity, tool = Severity.HIGH if enforced else Severity.LOW, use.program
    return Finding("format", Axis.STYLE, severity, f"{tool} would reformat this", path, line, tool)


def _findings(change: Change, use: Use) -> list[Finding]:
    try:
        return list(_unformatted(change, use))
    except ToolError:
        tools.try_on_the_base(use, lambda: formatters.formatted(use, b"", "a.py", change.base.root, change.project))
        raise


def _unformatted(change: Change, use: Use) -> Iterator[Finding]:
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
            now = _after_the_change(change, use) if enforced else []
        else:
            # Where the base was not formatted either, nothing can be enforcing it for this file.
            enforced, now = not old_blocks, formatters.by_settings(head, project)
        # Nothing will object where the change brings another formatter, or a version or settings that it follows.
        if enforced and now:
            enforced = now[0].tool == use.tool and formatters.formatted(now[0], code, path, head, project) != code
        differing = {number for block in blocks for number in block}
        if lines := (differing & file.added) or (differing if enforced else set()):
            yield _finding(use, path, min(lines), enforced=enforced)
