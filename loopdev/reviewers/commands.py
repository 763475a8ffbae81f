"""The user's own checks: any command that must succeed, or any tool that writes SARIF to {sarif}."""

import shlex

from loopdev import leaks, posix
from loopdev.languages.baseline_diff import introduced
from loopdev.languages.change import TOOL_TIMEOUT, Change, Found, Side, ToolError
from loopdev.reviewers import sarif
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace.scratch import scratch_folder


def check(command: str, change: Change) -> Found:
    after = _run(command, change, change.head)
    if "{sarif}" not in command or not after:
        return Found(after)
    before = change.remember(f"sarif {command}", lambda: _run(command, change, change.base), list[Finding])
    return Found(introduced(change, before, after))


def _run(command: str, change: Change, side: Side) -> list[Finding]:
    with scratch_folder() as scratch:
        root, report = scratch / change.project.checkout.name, scratch / "report.sarif"
        change.git.export(side.tree, root)
        change.project.ignored_inputs.furnish(change.git, side.tree, root)
        line = command.replace("{sarif}", shlex.quote(str(report)))
        done = change.project.run(
            posix.shell(line), root, scratch, timeout=change.settings.test_timeout or TOOL_TIMEOUT
        )
        output = leaks.redact(done.tail.replace(f"{root}/", ""))
        if done.code in (None, 126, 127) or (done.code or 0) > 128:  # hung, missing or killed: it gave no verdict
            raise ToolError(output)
        if "{sarif}" not in command:
            summary = f"it exited {done.code}"
            return [Finding(command, Axis.CORRECTNESS, Severity.HIGH, summary, evidence=output)] if done.code else []
        if not report.is_file() or report.is_symlink():
            raise ToolError(f"it wrote no SARIF: {output}")
        return sarif.read(report.read_bytes(), command, root)
