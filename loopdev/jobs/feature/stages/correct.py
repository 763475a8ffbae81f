"""Correct: turn what was found into new units, and decide whether a red test or the code is at fault."""

import logging
from contextlib import suppress

from loopdev import progress
from loopdev.engine import disputes, failures
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages import approval, tests, units
from loopdev.jobs.feature.stages import plan as plan_stage
from loopdev.jobs.feature.stages.kept_back import Screen
from loopdev.languages.test_ids import function_of
from loopdev.ledger.documents import Design, Plan, Record, TestChange, Unit, Words
from loopdev.reviewers import acceptance, panel
from loopdev.router.consult import Unanswered
from loopdev.router.models import Role
from loopdev.scorer.report import Finding, Report

log = logging.getLogger(__name__)


class _Dispute(Record):
    id: Words
    argument: Words


class _Correction(Record):
    cause: str
    units: tuple[Unit, ...] = ()
    test_changes: tuple[TestChange, ...] = ()
    new_tests: str = ""
    disputes: tuple[_Dispute, ...] = ()


def correct(
    run: Run, design: Design, plan: Plan, name: str, work: Work, report: Report, tried: str
) -> tuple[Work, list[Unit]]:
    """The work with any corrected tests, and the units to write. Without a diagnosis, the findings stand in for one.

    `tried` is a piece of a prompt, with the repairs that have failed. Raises NeedsInput if it disputes a finding.
    """
    report = acceptance.applied(report, run.accepted)
    run.worktree.switch(work.tree)
    if run.has_review:
        run.journal.learn(name, failures.problems(Screen(run, work).masked(report)))  # the coder recalls lessons
        progress.stage("Correct")
        with suppress(Unanswered):
            return _diagnosed(run, design, plan, f"correct/{name}", work, report, tried)
        run.worktree.switch(work.tree)
    fixable = [finding for finding in report.findings if finding.rule not in ("undone", *failures.WANTING_A_TEST)]
    return work, [] if report.tests.red else units.for_findings(run, fixable, plan.units)


def _disputable(run: Run, report: Report) -> dict[str, Finding]:
    """Not work that was left undone, a person's own request, or what they have upheld. A queue has nobody to ask."""
    if run.ledger.started.options.get("job"):
        return {}
    blocking = (each for each in report.findings if each.severity.blocks and each.source not in ("plan", approval.NAME))
    return {each.id: each for each in blocking if each.id and each.id not in run.upheld}


def _diagnosed(
    run: Run, design: Design, plan: Plan, key: str, work: Work, report: Report, tried: str
) -> tuple[Work, list[Unit]]:
    disputable = _disputable(run, report)

    def accept(reply: _Correction) -> _Correction:
        if strange := [each.id for each in reply.disputes if each.id not in disputable]:
            raise Rejected(f"{strange[0]} is not the id of a finding that may be disputed")
        changes = plan_stage.checked_test_changes(run, reply.test_changes, (*plan.units, *reply.units), work.frozen.ids)
        if not (reply.units or changes or reply.new_tests or reply.disputes):
            raise Rejected("it changes nothing")
        checked = plan_stage.checked_units(run, reply.units[:10], work.frozen.files)
        return reply.model_copy(update={"units": checked, "test_changes": changes})

    failing = dict.fromkeys(function_of(failure.id) for failure in report.tests.failures[:8])
    context = (
        *(run.repo.definition(name) or "" for name in failing),
        *run.repo.helpers_of(failing),
        *(run.repo.definition(unit.label) or "" for unit in units.for_tracebacks(run, report, plan.units)[:3]),
        *panel.changed_definitions(run.repo, run.since, work.tree),
        *(run.repo.definition(name) or "" for unit in plan.units for name in (unit.label, *unit.uses)),
    )
    diff = panel.diff_section(run.repo, run.since, work.tree, brought=run.since != run.base)
    undone = (f"{unit.label} was not written." for unit in work.undone)
    problems = "\n\n".join((failures.problems(report), *undone, *report.missing_evidence))
    prompt = run.prompt(
        "correct",
        context,
        design=design,
        diff=diff,
        problems=problems,
        given=run.given_tests,
        tried=tried,
        kept_back=[test.id for test in Screen(run, work).failing(report)],
        disputable=list(disputable.values()),
        can_run=plan_stage.can_run(run),
    )
    # A short run has saved the planner's tier for this.
    role = Role.PLAN if run.is_deepened and Role.PLAN in run.models.router.routing.routes else Role.REVIEW
    correction = run.models.record(key, role, prompt, _Correction, accept)
    log.info("  cause: %s", correction.cause)
    if disputed := [disputes.Dispute(disputable[each.id], each.argument) for each in correction.disputes]:
        ruling = disputes.ruling(run.ledger, key, disputed)
        run.accepted.update(ruling.accepted)
        run.upheld.update(ruling.upheld)
        if ruling.upheld:
            return _diagnosed(run, design, plan, f"{key}/upheld", work, acceptance.applied(report, run.accepted), tried)
    work = tests.revise(run, design, plan, f"{key}/tests", work, correction.test_changes)
    if correction.new_tests and (file := tests.file_for_more(run, plan)):
        with suppress(Unanswered):
            work = tests.Editor(run, design, plan, file, wanted=correction.new_tests).edit(f"{key}/more", work)
    return work, list(correction.units)
