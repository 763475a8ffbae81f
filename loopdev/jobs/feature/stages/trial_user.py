"""The trial user: a model that follows USAGE.md and really runs the result. The planner rules on what it reports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from loopdev import progress
from loopdev.agent import turns
from loopdev.agent.actions import ParsedReply
from loopdev.agent.permissions import Permissions
from loopdev.agent.tools import Toolbox
from loopdev.editing.repomap import section
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages.plan import USAGE
from loopdev.ledger.documents import Design, Lower, Record, Words
from loopdev.ledger.steps import Turn
from loopdev.reviewers import panel
from loopdev.router.consult import Asker, parse_record
from loopdev.router.models import Role
from loopdev.scorer.report import Axis, Check, Finding, Report, Severity, State
from loopdev.wording import counted
from loopdev.workspace.scratch import scratch_folder

NAME = "trial-user"
MAX_TURNS = 8
TIMEOUT = 60  # seconds for a command, unless the settings give the tests another

_ENDING = """It must be only this JSON, with an empty list if all went well:
{"reports": [{"kind": "failed, confusing or request", "command": "...", "problem": "what you expected, and got"}]}"""


class _Report(Record):
    kind: Annotated[Literal["failed", "confusing", "request"], Lower]
    command: str = ""
    problem: Words


class _Reports(Record):
    reports: Annotated[tuple[_Report, ...], Field(max_length=10)]


class _Ruling(Record):
    number: int
    take: bool
    reason: Words


class _Rulings(Record):
    rulings: tuple[_Ruling, ...]


def tried(run: Run, design: Design, number: int, work: Work, earlier: Sequence[Finding]) -> Report:
    """Its check and findings alone. `earlier` are those of the last trial."""
    if not run.project.sandbox.kind:
        return Report(checks=(Check(NAME, State.NOT_APPLICABLE, "there is no sandbox to run a model's commands in"),))
    progress.stage("Trial user")

    def brief(room: int) -> str:
        repo = toolbox.seen()
        pages = [USAGE, *sorted(path for path in repo.files() if path.lower().startswith("readme"))]
        page = next(filter(repo.text, pages), None)
        manual = section(page, repo.text(page), room // 4) if page else "There is no manual."
        return run.prompt(
            "trial_user", manual=manual, earlier=earlier, documents=run.models.documents[: room // 16_000]
        ).task

    job = turns.Assignment(f"{number}/{NAME}", Role.TRIAL, "", brief, MAX_TURNS, ending=_ENDING, check=_reports)
    try:
        with scratch_folder() as scratch:
            # It may make the files that a user would, and none of them is kept.
            worktree, timeout = replace(run.worktree, scope=()), run.settings.test_timeout or TIMEOUT
            toolbox = Toolbox(
                worktree, run.project, Permissions(("*",), ("*",), trusted=True), scratch, work.tree, timeout
            )
            taken = turns.act(Asker(run.models.router), toolbox, job)
    finally:
        run.worktree.switch(work.tree)
    reports = parse_record(taken[-1].said, _Reports).reports
    findings = tuple(_ruled(run, design, number, work, reports, taken)) if reports else ()
    ran = f"it ran {counted(sum(done.code is not None for turn in taken for done in turn.done), 'command')}"
    return Report(findings=findings, checks=(Check(NAME, State.FOUND if findings else State.PASSED, ran),))


def _reports(said: ParsedReply, taken: Sequence[Turn]) -> None:
    if said.actions:
        raise Rejected("no turn is left for an action")
    if all(done.code is None for turn in taken for done in turn.done):
        raise Rejected("you have not run anything yet. Try the program with <run>")
    parse_record(said.text, _Reports)


def _ruled(
    run: Run, design: Design, number: int, work: Work, reports: Sequence[_Report], taken: Sequence[Turn]
) -> list[Finding]:
    progress.stage(f"Plan: {counted(len(reports), 'report')} of the trial user")

    def complete(reply: _Rulings) -> list[_Ruling]:
        if sorted(each.number for each in reply.rulings) != list(range(1, len(reports) + 1)):
            raise Rejected(f"it needs exactly one ruling for each number from 1 to {len(reports)}")
        return sorted(reply.rulings, key=lambda each: each.number)

    seen = [
        section(done.action[:200], done.result, 1500)
        for turn in taken
        for done in turn.done
        if done.action.startswith("run")
    ]
    diff = panel.diff_section(run.repo, run.base, work.tree)
    prompt = run.prompt("triage", (*seen, diff), design=design, reports=reports)
    rulings = run.models.record(f"triage/{number}", Role.PLAN, prompt, _Rulings, complete)
    return [
        Finding(
            NAME,
            Axis.CORRECTNESS,
            Severity.HIGH if ruling.take else Severity.LOW,
            f"{report.problem} The planner {'takes' if ruling.take else 'declines'} this: {ruling.reason}",
            rule=report.kind,
            evidence=report.command,
        )
        for report, ruling in zip(reports, rulings, strict=True)
    ]
