"""The whole queue as it stands: the one reading that `status`, `work` and their --json share."""

import shlex
from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from loopdev.currency import ZERO, dollars
from loopdev.queue import jobs as rows
from loopdev.queue.admission import fits
from loopdev.queue.database import Database
from loopdev.queue.jobs import CURRENT, OPEN, UNDERFUNDED, Job, Money, State
from loopdev.queue.tables import jobs, pauses, workers
from loopdev.queue.trial_results import Trial, Trials
from loopdev.scorer.stop import Outcome


@dataclass(frozen=True)
class Overview:
    """`pauses` has the seconds that are left of each."""

    database: str
    jobs: list[Job]
    money: Money
    workers: list[str]
    pauses: dict[str, float]
    trials: tuple[Trial, ...]
    earlier: dict[int, str]  # the states of cleared jobs that others wait for

    @classmethod
    def of(cls, database: Database) -> "Overview":
        now, awaited = database.now, sa.select(jobs.c.after).where(jobs.c.state == State.QUEUED)
        with database.begin() as c:
            return cls(
                str(database),
                rows.listed(c, CURRENT),
                Money.of(c),
                list(c.scalars(sa.select(workers.c.id).where(workers.c.expires >= now))),
                dict(c.execute(sa.select(pauses.c.account, pauses.c.until - now).where(pauses.c.until > now)).all()),
                trials.trials if (trials := Trials.current(c)) else (),
                dict(c.execute(sa.select(jobs.c.id, jobs.c.state).where(~CURRENT, jobs.c.id.in_(awaited))).all()),
            )

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(job.state for job in self.jobs)

    @property
    def outcome(self) -> Outcome:
        """Of `work`."""
        if not (unready := self.counts.keys() - {Outcome.READY}):
            return Outcome.READY
        if self._unfunded:
            return Outcome.BUDGET
        causes = unready - {State.QUEUED}  # one that is queued waits for one of the others
        if causes in ({Outcome.BUDGET}, {Outcome.NOT_VERIFIED}):
            return Outcome(causes.pop())
        return Outcome.NEEDS_INPUT if causes == {State.PROPOSED} else Outcome.FAILED

    @property
    def tally(self) -> str:
        return ", ".join(f"{count:,} {state}" for state, count in self.counts.items()) or "the queue is empty"

    def reason(self, job: Job) -> str:
        """How it ended, or what it waits for."""
        if job.state == State.RUNNING:
            return "its worker is silent" if job.worker and job.worker not in self.workers else ""
        if job.state != State.QUEUED:
            return job.reason
        if job.after and (state := self._states.get(job.after)) != Outcome.READY:
            return f"it waits for job {job.after} ({state})"
        return f"it does not fit in the {dollars(self.money.left)} left" if self._lacks_money(job) else ""

    @property
    def next_command(self) -> str:
        if not self.jobs:
            return 'loopdev queue add --budget 2.00 "feature"'
        if self.counts[State.PROPOSED]:
            return "loopdev queue confirm"
        if self.counts[State.RUNNING] and self.workers:
            return "loopdev queue status"
        due = [job for job in self.jobs if job.state in OPEN and self._states.get(job.after or 0, "ready") == "ready"]
        if due and (self._unfunded or self.money.total is None):
            need = self.money.spent + sum(
                (max(job.budget - job.spent, job.held) for job in self.jobs if job.state in OPEN), ZERO
            )
            return f"loopdev queue work --budget {need.quantize(Decimal('0.01'), ROUND_UP)}"
        if due:
            return "loopdev queue status" if self.workers else "loopdev queue work"
        if spent := [j for j in self.jobs if j.state == Outcome.BUDGET and not j.reason.startswith(UNDERFUNDED)]:
            return f"loopdev queue retry {spent[0].id} --budget {max(2 * spent[0].budget, Decimal('0.50')):.2f}"
        if self.counts.keys() - {Outcome.READY, State.CANCELLED, State.QUEUED}:
            return "loopdev queue retry"
        unopened = next((job for job in self.jobs if job.state == Outcome.READY and not job.pull_request), None)
        return shlex.join(["loopdev", "merge", str(unopened.run)]) if unopened else "loopdev queue clear"

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "database": self.database,
            "budget_usd": None if self.money.total is None else float(self.money.total),
            "spent_usd": float(self.money.spent),
            "reserved_usd": float(self.money.reserved),
            "left_usd": float(self.money.left),
            "counts": self.counts,
            "workers": self.workers,
            "pauses": self.pauses,
            "together": [each.model_dump() for each in self.trials],
            "next_command": self.next_command,
            "jobs": [self.job_json(job) for job in self.jobs],
        }

    def job_json(self, job: Job) -> dict[str, Any]:
        plain = ("id", "task", "state", "run", "score", "branch", "commit", "pull_request", "scope", "after", "worker")
        money = {"budget_usd": float(job.budget), "spent_usd": float(job.spent)}
        return {**{key: getattr(job, key) for key in plain}, **money, "reason": self.reason(job)}

    @cached_property
    def _states(self) -> dict[int, str]:
        return self.earlier | {job.id: job.state for job in self.jobs}

    @property
    def _unfunded(self) -> bool:
        return any(job.state == State.QUEUED and self._lacks_money(job) for job in self.jobs)

    def _lacks_money(self, job: Job) -> bool:
        return self.money.total is not None and not fits(job, self.money)
