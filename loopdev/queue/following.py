"""Following the queue's own pull requests. Looking is free, so only one that has work to do gets a job.

Each has one such job, which is queued again whenever there is more. Its cap is what the first job left of its own.
"""

import logging
import threading
import time
from dataclasses import dataclass, field

import sqlalchemy as sa

from loopdev import leaks
from loopdev.currency import ZERO
from loopdev.errors import BadInput, LoopdevError
from loopdev.forge.lookup import Unreachable
from loopdev.jobs.follow import request
from loopdev.jobs.follow.kind import done_in, is_unfinished
from loopdev.jobs.follow.look import Looker
from loopdev.jobs.follow.request import Subject
from loopdev.queue import jobs as rows
from loopdev.queue import store
from loopdev.queue.admission import fits
from loopdev.queue.database import Database
from loopdev.queue.job_spec import JobSpec
from loopdev.queue.jobs import BUILDS, CURRENT, FOLLOWS, OPEN, Job, Money, State
from loopdev.queue.tables import jobs, orders
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)


@dataclass
class Follower:
    database: Database
    repository: Git
    every: float  # seconds
    _subjects: dict[int, Subject] = field(default_factory=dict)  # by the number of the job that opened it
    _over: set[int] = field(default_factory=set)  # merged, closed, or not ours to push to
    _waiting: set[int] = field(default_factory=set)  # for `queue retry`
    _said: dict[int, str] = field(default_factory=dict)

    def start(self) -> None:
        """In a thread, since a slow forge must not cost the worker its lease."""
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def has_open(self) -> bool:
        """Whether a pull request is left that is open and has money."""
        with self.database.begin() as c:
            money = Money.of(c)
            return any(
                job.id not in self._waiting and not (own and own.state == State.QUEUED and not fits(own, money))
                for job, own in self._pulls(c)
            )

    def look_once(self) -> None:
        with self.database.begin() as c:
            pulls = self._pulls(c)
        for job, own in pulls:
            try:
                if own and own.state in OPEN:
                    self._waiting.discard(job.id)
                elif self._has_work(job, own):
                    self._queue(job)
            except LoopdevError as error:  # the forge may be back at the next look
                self._say(job, leaks.redact(str(error)))

    def _keep_looking(self) -> None:
        while True:
            try:
                self.look_once()
            except Exception as error:  # the worker waits for this thread, so it must not die
                log.debug("The look at the pull requests failed", exc_info=error)
            time.sleep(self.every)

    def _pulls(self, c: sa.Connection) -> list[tuple[Job, Job | None]]:
        """Each job that opened one, with the job that follows it."""
        own = {job.source: job for job in rows.listed(c, CURRENT, ~BUILDS)}
        opened = rows.listed(c, CURRENT, BUILDS, jobs.c.state == Outcome.READY, jobs.c.pull_request.is_not(None))
        return [(job, own.get(_source(job))) for job in opened if job.id not in self._over]

    def _has_work(self, job: Job, own: Job | None) -> bool:
        with self.database.begin() as c:
            ledger = store.ledger_of(store.lines_of(c, own.id) if own else [])
        if own and (own.state in (State.CANCELLED, Outcome.FAILED) or is_unfinished(ledger)):
            self._waiting.add(job.id)
            self._say(job, f"it is not followed while job {own.id} is {own.state}")
            return False
        self._waiting.discard(job.id)
        try:
            if job.id not in self._subjects:
                followed = request.resolve(self.repository, job.pull_request)
                self._subjects[job.id] = Subject.of(self.repository, followed)
            look = Looker(self._subjects[job.id], done_in(ledger)).look()
            if look.task or look.state != "open":
                self._subjects[job.id].checked()
        except Unreachable:
            raise
        except BadInput as error:
            self._over.add(job.id)
            self._say(job, str(error))
            return False
        return look.task is not None

    def _queue(self, job: Job) -> None:
        """Under the lock, since every worker that follows sees the same work."""
        with self.database.locked() as c:
            if found := rows.listed(c, CURRENT, jobs.c.source == _source(job)):
                if (own := found[0]).state not in (*OPEN, State.CANCELLED) and not own.workflow:
                    rows.change(c, own.id, state=State.QUEUED, retried=own.lines, crashes=0, reason="")
                return
            spec = JobSpec.of(c, job).model_copy(update={"follows": job.pull_request})
            order = c.execute(orders.insert().values(terms=spec.model_dump_json()).returning(orders.c.id)).scalar_one()
            number = (c.scalar(sa.select(sa.func.max(jobs.c.id))) or 0) + 1
            given = {"task": f"Follow the pull request of job {job.id}", "source": _source(job), "scope": job.scope}
            budget = max(ZERO, job.budget - job.spent)
            c.execute(jobs.insert().values(id=number, order_id=order, state=State.QUEUED, budget=budget, **given))

    def _say(self, job: Job, news: str) -> None:
        if self._said.get(job.id) != news:
            log.info("The pull request of job %d: %s", job.id, news)
        self._said[job.id] = news


def _source(job: Job) -> str:
    return f"{FOLLOWS}{job.pull_request}"
