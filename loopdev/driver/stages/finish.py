"""Finish: the closing commit, and the ledger's last word."""

import shlex
from collections.abc import Sequence
from textwrap import fill

from loopdev.driver.context import Work
from loopdev.driver.feature import FeatureJob
from loopdev.driver.scoring import Attempt
from loopdev.ledger.events import Ended
from loopdev.money import dollars
from loopdev.scorer.stop import Outcome


def finish(job: FeatureJob, outcome: Outcome, reason: str, notes: Sequence[str], *, local_only: bool) -> None:
    run, branch = job.run, job.branch
    if outcome is Outcome.READY and job.best:
        work, message = job.best[1].work, _message(job, job.best[1])
        # On the very tree that passed: it adds the record of why, and no content.
        branch.move(run.ledger.step("finish", lambda: branch.repository.commit(work.tree, work.commit, message), str))
    unreviewed = [] if run.reviewed else ["No model reviewed this change (--effort minimal)."]
    ended = Ended(
        outcome=outcome,
        reason=reason,
        best=job.best[0] if job.best else None,
        spent_usd=run.ledger.spent,
        branch=branch.name,
        commit=branch.commit,
        notes=(*unreviewed, *notes),
        next_command=shlex.join(_next(job, outcome, local_only)),
    )
    run.ledger.append(ended)


def _message(job: FeatureJob, best: Attempt[Work]) -> str:
    run, score, report = job.run, best.scored.score, best.scored.report
    marks = (f"- {mark.criterion.text} ({mark.state}: {mark.basis})" for mark in best.scorecard)
    changes = (f"- Changed test {change.id}: {change.reason}" for change in best.test_changes)
    bullets = "\n".join(fill(line, 72, subsequent_indent="  ", break_long_words=False) for line in (*marks, *changes))
    ran = ", ".join(check.name for check in report.checks if check.state in ("passed", "found"))
    trailers = f"Loopdev-Run: {run.ledger.started.run}\nLoopdev-Score: {score.aggregate:g}\nLoopdev-Checks: {ran}"
    trailers += f"\nLoopdev-Cost: {dollars(run.ledger.spent)}\n"
    return "\n\n".join((job.design.title, fill(run.feature, 72), bullets, trailers))


def _next(job: FeatureJob, outcome: Outcome, local_only: bool) -> list[str]:
    branch = job.branch
    if branch.name is None:
        return ["cat", str(job.folder.path / "run.log")]
    if outcome is not Outcome.READY:
        return ["git", "switch", branch.name]
    remotes = [] if local_only else branch.repository.text("remote").split()
    remote = "origin" if "origin" in remotes else next(iter(remotes), None)
    return (
        ["git", "push", "-u", remote, branch.name] if remote else ["git", "diff", f"{branch.base[:10]}..{branch.name}"]
    )
