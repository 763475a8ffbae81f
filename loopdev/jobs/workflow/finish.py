"""The end of a user's loop: its work goes to a branch or into the checkout, and its memory gains a section."""

import shlex
from collections.abc import Iterator
from contextlib import suppress

from loopdev.engine import ending
from loopdev.engine.branch import Branch
from loopdev.errors import BadInput, LoopdevError
from loopdev.jobs.recorded import Recorded
from loopdev.jobs.workflow import handover, memory
from loopdev.jobs.workflow.job import LoopJob
from loopdev.languages.project import Project
from loopdev.ledger.events import DiffSize, Ended
from loopdev.ledger.folder import RunFolder
from loopdev.scorer.stop import Outcome
from loopdev.wording import counted


def ref(folder: RunFolder, name: str) -> str:
    return f"refs/loopdev/{folder.ledger.started.run}/{name}"


def notices(project: Project) -> list[str]:
    """A loop may be about a project in any language."""
    return [each for each in project.notices if not each.startswith("The project has no environment")]


def ended(job: LoopJob, recorded: Recorded, outcome: Outcome, reason: str) -> Ended:
    """Nothing in here may fail for a full disk or a broken repository, since those end runs."""
    folder, repository, base = job.folder, recorded.repository, job.site.base
    branch = Branch(repository, folder.ledger, f"loop/{job.loop.name}", base)
    notes, diff = list[str](), None
    with suppress(LoopdevError, OSError):
        job.keep("unfinished")
    # A resumed run that stops before it is back where it was has nothing new.
    commit = (
        next(reversed(_commits(folder)), base) if job.number < max(folder.ledger.iterations, default=0) else job.commit
    )
    try:
        if commit != base:
            branch.keep("work", commit)
            if job.loop.worktree:
                branch.place(commit)
            diff = DiffSize(**repository.size(base, commit))
        if not job.loop.worktree and _handover(folder, recorded, commit).bring(commit):
            undo = shlex.join(["loopdev", "loop", "restore", folder.name])
            notes.append(f"It edited your checkout: {diff}. To undo that, type: {undo}")
    except handover.InTheWay as files:
        notes.append(f"Your checkout was left alone. To see the work, type: git diff {base[:10]} {commit[:10]}")
        if outcome is Outcome.READY:
            outcome, reason = (
                Outcome.NEEDS_INPUT,
                f"it passed, but its edit would overwrite something of yours in {files}. Put that aside, then resume",
            )
    except (LoopdevError, OSError) as error:
        outcome, reason = (
            Outcome.NOT_VERIFIED,
            f"its work is in commit {commit[:10]}, and none of it was handed over: {error}. Fix that, then resume",
        )
    if commit == base:
        notes.append("It changed no file.")
    notes += (
        *_evidence(job, outcome),
        *_remembered(job, recorded, outcome),
        *notices(job.site.project),
        *recorded.start.notes,
    )
    look = ["git", "diff", base[:10], branch.name or commit[:10]] if diff else ["loopdev", "show", folder.name]
    facts = {"best": max(folder.ledger.iterations, default=None), "branch": branch.name, "diff": diff}
    return ending.ended(
        folder, job.models.router, outcome, reason, notes, look, commit=commit if diff else None, **facts
    )


def restore(folder: RunFolder, recorded: Recorded) -> list[str]:
    """Take a run's edits out of the checkout again, and name the files. The work stays under its ref."""
    base = recorded.start.base
    try:
        return _handover(folder, recorded).bring(base)
    except OSError as error:
        raise BadInput(f"nothing was restored: {error}.") from None
    except handover.InTheWay as files:
        raise BadInput(
            f"nothing was restored, since you too have changed {files}. Put your changes aside, and try again."
        ) from None


def _handover(folder: RunFolder, recorded: Recorded, *more: str) -> handover.Handover:
    commits = (recorded.start.base, *_commits(folder), *more)
    return handover.Handover(recorded.repository, folder.ledger.started.run, commits)


def _commits(folder: RunFolder) -> list[str]:
    return list(folder.ledger.all_recorded("commit/", str).values())


def explained(job: LoopJob, outcome: Outcome) -> str:
    if outcome is Outcome.READY:
        verified, tests = (
            any(step.decides for step in job.loop.all_steps),
            job.folder.ledger.iterations[job.number].report.tests,
        )
        return f"every gate passed{tests.caveat}" if verified else "every step was taken"
    return f"it had not passed after {counted(job.number, 'iteration')}: {job.taken[-1].id}: {job.taken[-1].failure}"


def _evidence(job: LoopJob, outcome: Outcome) -> Iterator[str]:
    kinds = {step.kind for step in job.loop.all_steps if step.decides}
    if outcome is not Outcome.READY:
        return
    if not kinds:
        yield "This loop has no gate, so nothing has checked its work."
    elif kinds == {"gate"}:
        yield "Only a model's verdict stands behind this pass. A `run:` step or `check: true` would add evidence."
    if kinds and job.verified != job.tree:
        yield "A step changed files after the last gate, which has not seen that."


def _remembered(job: LoopJob, recorded: Recorded, outcome: Outcome) -> Iterator[str]:
    ledger = job.folder.ledger

    def add() -> bool:
        memory.add(recorded.repository.root, job.loop, outcome, job.number, ledger.spent, job.taken)
        return True

    try:
        if outcome is not Outcome.INTERRUPTED:
            ledger.step(f"remembered/{job.number}/{outcome}", add, bool)
    except (LoopdevError, OSError) as error:
        yield f"Its memory could not be written: {error}"
