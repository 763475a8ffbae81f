"""What a tool may block when it does not run here as CI runs it. CI accepted the base, so the base shows what holds."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from loopdev.languages import ci_commands
from loopdev.languages.change import Change
from loopdev.languages.python.checks import tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.scorer.report import Finding, Severity

Breach = tuple[str, str]  # a file of the base, and a rule that it breaks


def is_needed(change: Change, use: Use) -> bool:
    """CI pins another version of the tool, or is not seen to run it. With no CI, the settings are all there is."""
    if use.command.source:
        return bool(tools.other_pin(use, change.project))
    return bool(ci_commands.commands(change.base.root))


def calibrated(
    change: Change, use: Use, findings: Iterable[Finding], on_the_base: Callable[[], Collection[Breach]]
) -> list[Finding]:
    """With those that nothing can be enforcing made LOW. The base is read only if one would block."""
    found = list(findings)
    if not any(each.severity.blocks for each in found) or not is_needed(change, use):
        return found
    breaches = on_the_base()
    rules, folders = {rule for _, rule in breaches}, {_top_folder(change, path) for path, _ in breaches}

    def is_enforced(finding: Finding) -> bool:
        # Another version differs rule by rule. A tool that nobody runs is shown up by any rule.
        return finding.rule not in rules if use.command.source else _top_folder(change, finding.path) not in folders

    return [each if is_enforced(each) else replace(each, severity=Severity.LOW) for each in found]


def _top_folder(change: Change, path: str) -> tuple[str, ...]:
    """A script that loopdev cannot read may run the tool on `src` alone."""
    return PurePosixPath(path.removeprefix(change.project.folder)).parent.parts[:1]
