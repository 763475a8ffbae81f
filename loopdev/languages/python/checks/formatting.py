"""The project's formatter, under the base's settings."""

from difflib import SequenceMatcher

from loopdev.languages.change import Change, Found, NotApplicable
from loopdev.languages.python.checks import tool_settings, tools
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import (
    changed_python,
    changed_python_before,
)
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Axis, Finding, Severity


def check(change: Change) -> Found:
    tool = tool_settings.formatter(interpreter_of(change.project).homes(change.base.root))
    if tool is None or not changed_python(change):
        raise NotApplicable("no Python file changed" if tool else "the project configures no formatter")
    findings = []
    for path, file in changed_python(change):
        if not outline.parse_or_empty(change.head.text(path)).body:
            continue  # lint reports a syntax error
        code = (change.head.root / path).read_bytes()
        wanted = tools.formatted(code, path, change.base.root, change.project)
        if wanted == code:
            continue
        blocks = SequenceMatcher(None, code.splitlines(), wanted.splitlines(), autojunk=False).get_opcodes()
        differing = {
            n for tag, start, stop, _, _ in blocks if tag != "equal" for n in range(start + 1, max(stop, start + 1) + 1)
        }
        was_python = file.before in changed_python_before(change)
        old = (change.base.root / file.before).read_bytes() if file.before and was_python else b""
        # Where the base was not formatted either, the project's CI cannot be enforcing it for this file.
        enforced = tools.formatted(old, path, change.base.root, change.project) == old
        # Nor will it object where the change brings another formatter, or new settings that it follows.
        if now := tool_settings.formatter(interpreter_of(change.project).homes(change.head.root)):
            enforced &= now == tool and tools.formatted(code, path, change.head.root, change.project) != code
        if lines := (differing & file.added) or (differing if enforced else set()):
            severity = Severity.HIGH if enforced else Severity.LOW
            findings.append(
                Finding("format", Axis.STYLE, severity, f"{tool} would reformat this", path, min(lines), tool)
            )
    return Found(findings, tool)
