"""ruff, under the base's settings."""

import ast
from collections.abc import Iterator
from pathlib import Path

from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import Change, Found, NotApplicable, Side
from loopdev.languages.project import Project
from loopdev.languages.python.checks import tool_settings, tools
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
)
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Axis, Finding, Severity

# Code that cannot run, or that silently discards what it meant to define. No setting hides these.
_BROKEN = ("invalid-syntax", "F821", "F822", "F823", "F701", "F702", "F704", "F706", "F707")
_DEFAULT = "E4,E7,E9,F"


def check(change: Change) -> Found:
    if not changed_python(change):
        raise NotApplicable("no Python file changed")
    before = [finding for path in changed_python_before(change) for finding in _scan(change, change.base, path, path)]
    after = [
        finding
        for path, file in changed_python(change)
        for finding in _scan(change, change.head, path, file.before or path)
    ]
    return Found(introduced(change, before, after))


def try_settings(project: Project, root: Path) -> None:
    """Raises ToolError if ruff refuses the project's settings."""
    if tool_settings.ruff(interpreter_of(project).homes(root)) is not None:
        tools.ruff_check([f"--stdin-filename={project.folder}module.py", "-"], root, project)


def _scan(change: Change, side: Side, path: str, known_as: str) -> Iterator[Finding]:
    """`known_as` is the file's path on the base, which is the one that the base's settings speak of."""

    def ruff(*args: str, root: Path = change.base.root, name: str = known_as) -> dict[tuple[str, int, int], str]:
        project = None if "--isolated" in args else change.project  # our own rules need our own version
        found = tools.ruff_check([*args, f"--stdin-filename={name}", "-"], root, project, code)
        return {(f["code"] or _BROKEN[0], f["location"]["row"], f["location"]["column"]): f["message"] for f in found}

    code = side.text(path).encode(errors="replace")
    settings = tool_settings.ruff(interpreter_of(change.project).homes(change.base.root))
    builtins = f"builtins={(settings or {}).get('builtins', [])!r}"
    always = ruff(
        "--isolated", "--ignore-noqa", "--target-version=py314", f"--config={builtins}", f"--select={_DEFAULT}"
    )
    if settings is None:
        seen, enforced = always, {}
    else:
        seen = ruff("--force-exclude", "--ignore-noqa") | {k: v for k, v in always.items() if k[0] in _BROKEN}
        enforced = ruff("--force-exclude")  # what the project's own CI would refuse
        # These follow from the change's own packages and Python version, and hide no fault.
        if layout := {key for key in enforced if key[0] in ("I001", "INP001")}:
            accepted = layout - ruff("--force-exclude", root=side.root, name=path).keys()
            enforced = {key: message for key, message in enforced.items() if key not in accepted}
    for key, message in (seen | enforced).items():
        rule, line, _ = key
        if rule in _BROKEN and (rule == _BROKEN[0] or not _only_an_annotation(side.text(path), line)):
            yield Finding("lint", Axis.CORRECTNESS, Severity.HIGH, message, path, line, rule)
        elif key in enforced:
            yield Finding(
                "lint", Axis.SECURITY if _is_security(rule) else Axis.STYLE, Severity.HIGH, message, path, line, rule
            )
        elif not _is_security(rule):  # those are the security check's to rate
            yield Finding("lint", Axis.STYLE, Severity.LOW, message, path, line, rule)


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
