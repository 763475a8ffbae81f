"""The audit of dependencies in a replay. Its service is outside and changes its mind, so the record answers."""

from collections.abc import Mapping
from functools import partial

from loopdev.languages.change import Change, Found, NotApplicable, Reviewer, ToolError
from loopdev.ledger.ledger import Ledger
from loopdev.scorer.report import Report, State


def reviewers(original: Ledger) -> dict[str, Reviewer]:
    """For `Gate.instead`."""
    return {"dependencies": partial(_audit, original.all_recorded("checks/", Report))}


def _audit(reports: Mapping[str, Report], change: Change) -> Found:
    report = next(
        (each for key, each in reversed([*reports.items()]) if key.split("/")[1] == change.head.tree), Report()
    )
    check = next((each for each in report.checks if each.name == "dependencies"), None)
    if check is None and not change.project.toolchain.alters_dependencies(change):
        raise NotApplicable("no dependency was added or altered")
    if check is None or check.state is State.ERRORED:
        raise ToolError(check.detail if check else "the run never audited this tree")
    if check.state is State.NOT_APPLICABLE:
        raise NotApplicable(check.detail)
    findings = [each for each in report.findings if each.source == "dependencies"]
    return Found(findings, check.detail, critical_cves=report.critical_cves)
