"""Merging the ready branches on trial, and checking them together. No branch moves."""

import logging
from collections.abc import Sequence

from loopdev import leaks, progress
from loopdev.errors import LoopdevError
from loopdev.jobs.feature import merge
from loopdev.jobs.recorded import Recorded
from loopdev.queue import jobs as rows
from loopdev.queue import store, trial_results
from loopdev.queue.database import Database
from loopdev.queue.git_transfer import STARTS
from loopdev.queue.job_spec import JobSpec
from loopdev.queue.jobs import Job
from loopdev.queue.trial_results import Conflict, Trial, Trials
from loopdev.scorer.stop import Outcome, verdict
from loopdev.workspace import known_secrets
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)

MAX_PROBLEMS = 15


def run(database: Database, repository: Git) -> None:
    known_secrets.guard(repository)
    by_target: dict[str | None, list[tuple[Job, JobSpec]]] = {}
    with database.begin() as c:
        numbers = trial_results.ready(c)
        for job in (rows.one(c, number) for number in numbers):
            by_target.setdefault((spec := JobSpec.of(c, job)).start.target, []).append((job, spec))
    made: list[Trial] = []
    for target, some in by_target.items():
        try:
            if trial := _merged(database, repository, target, some):
                made.append(trial)
        except LoopdevError as error:
            made.append(Trial(target=target, outcome=Outcome.NOT_VERIFIED, reason=leaks.redact(str(error))))
    if any(each.conflicts or each.outcome is not Outcome.READY for each in made):
        log.warning("The branches do not all go together. To see why, type: loopdev queue status")
    with database.locked() as c:
        Trials(of=numbers, trials=tuple(made)).save(c)


def _merged(database: Database, git: Git, target: str | None, some: Sequence[tuple[Job, JobSpec]]) -> Trial | None:
    """None where there is nothing to combine."""
    for job, spec in some:
        (transfer := spec.transfer(git, database)).fetch(STARTS, spec.start.base)
        transfer.fetch(str(job.run), job.commit)
    # This clone's branch, unless the jobs were added where it was further on.
    base, tip = some[-1][1].start.base, git.tip(target) if target else None
    before = tip if tip and (git.contains(tip, base) or not git.contains(base, tip)) else base
    waiting = {job.commit: (job, spec) for job, spec in some if job.commit and not git.contains(before, job.commit)}
    if len(waiting) < 2:
        return None
    progress.stage(f"Merging {len(waiting)} branches into {target or base[:10]}, on trial")
    runs = {}
    for commit, (job, spec) in waiting.items():
        with database.begin() as c:
            stored = store.lines_of(c, job.id)
        runs[commit] = store.ledger_of(stored), Recorded(git, spec.start, spec.settings_for(job, database))
    tried = merge.trial_merge(git, before, runs, git.root / some[0][1].here)
    merged = {commit: job.id for commit, (job, _) in waiting.items() if commit not in tried.conflicts}
    changed = {n: {*git.fields("diff", "--name-only", "-z", f"{before}...{commit}")} for commit, n in merged.items()}
    conflicts = tuple(
        Conflict(
            job=waiting[commit][0].id, files=tuple(files), others=tuple(n for n in changed if changed[n] & {*files})
        )
        for commit, files in tried.conflicts.items()
    )
    if tried.scored is None:
        return Trial(target=target, conflicts=conflicts, outcome=Outcome.FAILED, reason="none could be merged")
    report, score = tried.scored.report, tried.scored.score
    problems = (*(f"not passing: {each.id}" for each in report.tests.failures), *map(str, report.findings))
    return Trial(
        target=target,
        merged=tuple(merged.values()),
        conflicts=conflicts,
        outcome=verdict(score),
        reason="; ".join(score.reasons),
        score=score.aggregate,
        problems=() if score.gate_pass else problems[:MAX_PROBLEMS],
    )
