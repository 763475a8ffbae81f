"""The project's linters, under the base's settings, and our own look for broken code."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import Change, Found, NotApplicable, Side, ToolError
from loopdev.languages.project import Project
from loopdev.languages.python.checks import (
    calibration,
    ci_tools,
    linters,
    ruff_rules,
    target_version,
    tool_settings,
    tools,
)
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
)
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Axis, Finding, Severity

# Code that cannot run, or that silently discards what it meant to define. No setting hides these.
_BROKEN = ("invalid-syntax", "F821", "F822", "F823", "F701", "F702", "F704", "F706", "F707")
# These follow from the change's own packages and choice of rules, and hide no fault.
_BY_OWN_SETTINGS = ("I001", "INP001", "RUF100", "RUF102")

Messages = dict[tuple[str, int, int], str]  # by rule, line and column


def check(change: Change, *, quick: bool = False) -> Found:
    """A `quick` one leaves out pylint, which reads the whole project."""
    if not changed_python(change):
        raise NotApplicable("no Python file changed")
    root, project = change.base.root, change.project
    in_ci = ci_tools.uses(root, project.folder, ci_tools.LINTERS)
    others = [use for use in in_ci if use.tool != "ruff check" and not (quick and use.tool == "pylint")]
    uses = [*ruff_rules.chosen(root, project, in_ci), *others]
    theirs = tools.each_of(uses, project, partial(_findings, change))
    has_own_rules = any(use.program in theirs.detail for use in uses if use.tool != "pydocstyle")
    ours = _new(change, partial(_our_own, change, not has_own_rules))
    broken = {_place(each) for each in ours if each.severity.blocks}
    found = [*ours, *(each for each in theirs.findings if _place(each) not in broken)]
    found.sort(key=_place)
    only_ours = theirs.unchecked and not theirs.detail
    return replace(theirs, findings=found, detail="loopdev's rules" if only_ours else theirs.detail)


def try_settings(project: Project, root: Path) -> None:
    """Raises ToolError if ruff refuses the project's settings, and no change could pass for that."""
    for use in ruff_rules.chosen(root, project, ci_tools.uses(root, project.folder)):
        if not use.command.source:
            ruff_rules.findings(use, b"", f"{project.folder}module.py", root, project)


def _findings(change: Change, use: Use) -> list[Finding]:
    if use.tool != "ruff check":
        return linters.findings(change, use)

    def by_ruff(chosen: Use) -> list[Finding]:
        return _new(change, partial(_by_ruff, change, target_version.for_ruff(change, chosen)))

    try:
        found = by_ruff(use)
        if any(each.severity.blocks for each in found) and (newer := ruff_rules.upgraded(use, change)):
            still = set(map(_place, by_ruff(newer)))
            found = [each for each in found if _place(each) in still]
    except ToolError:
        tools.try_on_the_base(use, lambda: ruff_rules.findings(use, b"", "a.py", change.base.root, change.project))
        raise
    broken = [each for each in found if each.axis is Axis.CORRECTNESS]
    others = (each for each in found if each.axis is not Axis.CORRECTNESS)
    breaches = partial(ruff_rules.breaches, use, change.base.root, change.project)
    return [*broken, *calibration.calibrated(change, use, others, breaches)]


def _place(finding: Finding) -> tuple[str, int, str]:
    return finding.path, finding.line, finding.rule


def _new(change: Change, scan: Callable[[Side, str, str], Iterator[Finding]]) -> list[Finding]:
    """`scan` is also given the file's path on the base, which is the one that the base's settings speak of."""
    after = [each for path, file in changed_python(change) for each in scan(change.head, path, file.before or path)]
    before = [each for path in changed_python_before(change) if after for each in scan(change.base, path, path)]
    return introduced(change, before, after)


def _our_own(change: Change, with_style: bool, side: Side, path: str, _known_as: str) -> Iterator[Finding]:
    settings = tool_settings.ruff(interpreter_of(change.project).homes(change.base.root)) or {}
    args = ["--isolated", "--ignore-noqa", "--target-version=py314", f"--select={','.join(ruff_rules.DEFAULT)}"]
    args += [f"--config=builtins={settings.get('builtins', [])!r}", f"--stdin-filename={path}", "-"]
    text = side.text(path)
    found = tools.ruff_check(args, change.base.root, stdin=text.encode(errors="replace"))
    for (rule, line, _), message in _messages(found).items():
        if _is_broken(rule, text, line):
            yield Finding("lint", Axis.CORRECTNESS, Severity.HIGH, message, path, line, rule)
        elif with_style:
            yield Finding("lint", Axis.STYLE, Severity.LOW, message, path, line, rule)


def _by_ruff(change: Change, use: Use, side: Side, path: str, known_as: str) -> Iterator[Finding]:
    if not use.covers(path):
        return
    text = side.text(path)

    def ruff(*args: str, root: Path = change.base.root, name: str = known_as) -> list[dict[str, Any]]:
        return ruff_rules.findings(use, text.encode(errors="replace"), name, root, change.project, *args)

    enforced = _messages([each for each in ruff() if ruff_rules.is_enforced(use, each)])  # what CI would refuse
    if harmless := {key for key in enforced if key[0] in _BY_OWN_SETTINGS}:
        accepted = harmless - _messages(ruff(root=side.root, name=path)).keys()
        enforced = {key: message for key, message in enforced.items() if key not in accepted}
    for key, message in (_messages(ruff("--ignore-noqa")) | enforced).items():
        rule, line, _ = key
        if _is_broken(rule, text, line):
            yield Finding("lint", Axis.CORRECTNESS, Severity.HIGH, message, path, line, rule)
        elif key in enforced:
            axis = Axis.SECURITY if _is_security(rule) else Axis.STYLE
            yield Finding("lint", axis, Severity.HIGH, message, path, line, rule)
        elif not _is_security(rule):  # those are the security check's to rate
            yield Finding("lint", Axis.STYLE, Severity.LOW, message, path, line, rule)


def _messages(found: list[dict[str, Any]]) -> Messages:
    return {(f["code"] or _BROKEN[0], f["location"]["row"], f["location"]["column"]): f["message"] for f in found}


def _is_broken(rule: str, text: str, line: int) -> bool:
    return rule in _BROKEN and (rule == _BROKEN[0] or not _only_an_annotation(text, line))


def _is_security(rule: str) -> bool:
    return rule[0] == "S" and rule[1].isdigit()


def _only_an_annotation(text: str, line: int) -> bool:
    """An undefined name in a quoted or postponed annotation is never evaluated."""
    annotations = (
        getattr(node, field, None)
        for node in ast.walk(outline.parse_or_empty(text))
        for field in ("annotation", "returns")
    )
    lazy = "from __future__ import annotations" in text
    return any(a and a.lineno == line and (lazy or isinstance(a, ast.Constant)) for a in annotations)
