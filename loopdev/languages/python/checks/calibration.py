"""What a tool may block. It may not run here quite as CI runs it, but CI accepted the base, which shows what holds."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from loopdev.languages.change import Change
from loopdev.languages.python.checks import ci_tools, tools
from loopdev.languages.python.checks.ci_tools import Use
from loopdev.scorer.report import Finding, Severity

Breach = tuple[str, str]  # a file of the base, and a rule that it breaks

HABIT = 5  # breaches of one rule, which are too many for a slip that CI is red for


def calibrated(
    change: Change, use: Use, findings: Iterable[Finding], on_the_base: Callable[[], Collection[Breach]]
) -> list[Finding]:
    """With those that nothing can be enforcing made LOW. With no CI, the settings are all there is to go by."""
    found = list(findings)
    if not any(each.severity.blocks for each in found):
        return found
    if use.command.source:
        counts = Counter(rule for _, rule in on_the_base())
        enough = 1 if tools.other_pin(use, change.project) else HABIT
        return [_low(each) if counts[each.rule] >= enough else each for each in found]
    # A tool that nobody runs is shown up by any rule.
    breaches = on_the_base() if ci_tools.is_left_out(use, change.base.root) else ()
    folders = {_top_folder(change, path) for path, _ in breaches}
    return [_low(each) if _top_folder(change, each.path) in folders else each for each in found]


def _low(finding: Finding) -> Finding:
    return replace(finding, severity=Severity.LOW)


def _top_folder(change: Change, path: str) -> tuple[str, ...]:
    """A script that loopdev cannot read may run the tool on `src` alone."""
    return PurePosixPath(path.removeprefix(change.project.folder)).parent.parts[:1]
