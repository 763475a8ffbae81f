"""Finish: the closing commit, the pull request, and the ledger's last word."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from textwrap import fill

from loopdev import leaks
from loopdev.driver.context import Work
from loopdev.driver.feature import FeatureJob
from loopdev.driver.prepare import Bench
from loopdev.driver.scoring import Attempt
from loopdev.driver.stages import publish
from loopdev.driver.stages.dependencies import INSTALLED
from loopdev.driver.stages.publish import Destination, Published
from loopdev.ledger.events import DiffSize, Ended
from loopdev.ledger.summary import Summary
from loopdev.money import dollars
from loopdev.scorer.stop import Outcome


def finish(job: FeatureJob, bench: Bench, destination: Destination, outcome: Outcome, reason: str) -> None:
    run, branch = job.run, job.branch
    if outcome is Outcome.READY and job.best:
        work, message = job.best[1].work, _message(job, job.best[1])
        # On the very tree that passed: it adds the record of why, and no content.
        branch.move(run.ledger.step("finish", lambda: branch.repository.commit(work.tree, work.commit, message), str))
    ended = Ended(
        outcome=outcome,
        reason=leaks.redact(reason),
        best=job.best[0] if job.best else None,
        spent_usd=run.ledger.spent,
        branch=branch.name,
        commit=branch.commit,
        diff=DiffSize(**branch.repository.size(run.base, branch.commit)) if branch.commit else None,
    )
    published = Published(notes=("Publishing was interrupted.",) * (outcome is Outcome.READY))
    with suppress(KeyboardInterrupt):
        if outcome is Outcome.READY:
            published = publish.publish(destination, bench, job.folder, replace(Summary.of(run.ledger), ended=ended))
    rest = {
        "pull_request": published.address,
        "notes": tuple(map(leaks.redact, (*_notes(job, bench), *published.notes))),
        "next_command": leaks.redact(shlex.join(_next(job, outcome))),
    }
    run.ledger.append(ended.model_copy(update=rest))


def _message(job: FeatureJob, best: Attempt[Work]) -> str:
    run, score, report = job.run, best.scored.score, best.scored.report
    marks = (f"- {mark.criterion.text} ({mark.state}: {mark.basis})" for mark in best.scorecard)
    changes = (f"- Changed test {change.id}: {change.reason}" for change in best.test_changes)
    bullets = "\n".join(fill(line, 72, subsequent_indent="  ", break_long_words=False) for line in (*marks, *changes))
    ran = ", ".join(check.name for check in report.checks if check.state in ("passed", "found"))
    trailers = f"Loopdev-Run: {run.ledger.started.run}\nLoopdev-Score: {score.aggregate:g}\nLoopdev-Checks: {ran}"
    trailers += f"\nLoopdev-Cost: {dollars(run.ledger.spent)}\n"
    return "\n\n".join((job.design.title, fill(run.feature, 72), bullets, trailers))


def _notes(job: FeatureJob, bench: Bench) -> Iterator[str]:
    if not job.run.reviewed:
        yield "No model reviewed this change (--effort minimal)."
    yield from (*bench.project.notices, *bench.start.notes)
    if pins := job.run.ledger.recorded(INSTALLED, dict[str, str]):
        names = ", ".join(f"{name} {version}" for name, version in pins.items())
        yield f"Installed for the run alone: {names}. After the merge, type: {bench.project.install_command}"


def _next(job: FeatureJob, outcome: Outcome) -> list[str]:
    return ["loopdev", "merge" if outcome is Outcome.READY else "show", job.folder.name]
