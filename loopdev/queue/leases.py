"""Which worker has which job. DBOS notices no death, and stops no worker that has been replaced."""

import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice

import sqlalchemy as sa

from loopdev.ledger.folder import new_id
from loopdev.queue import admission
from loopdev.queue import jobs as rows
from loopdev.queue.database import Database
from loopdev.queue.jobs import ACTIVE, Job, State
from loopdev.queue.scopes import Scopes
from loopdev.queue.tables import jobs, queue, workers
from loopdev.scorer.stop import Outcome

MAX_CRASHES = 3

Enqueue = Callable[[sa.Connection, int, str], None]  # with a job's number and its workflow's id


@dataclass(frozen=True)
class Member:
    """One worker's standing with the queue. Each method is safe to repeat."""

    database: Database
    slots: int
    lease: int  # seconds
    id: str = field(default_factory=lambda: f"{socket.gethostname()}-{secrets.token_hex(4)}")

    @property
    def lane(self) -> str:
        """DBOS has one limit for all the workers of a queue, so those with the same --jobs share one."""
        return f"jobs-{self.slots}"

    def join(self) -> None:
        with self.database.locked() as c:
            c.execute(workers.delete().where(workers.c.id == self.id))
            c.execute(workers.insert().values(id=self.id, lane=self.lane, slots=self.slots, expires=self._expiry))
            c.execute(queue.update().values(together=None))  # the branches' target may have moved since

    def beat(self) -> bool:
        """False once it has been replaced."""
        with self.database.begin() as c:
            return c.execute(workers.update().where(workers.c.id == self.id).values(expires=self._expiry)).rowcount > 0

    def leave(self) -> None:
        with self.database.locked() as c:
            c.execute(workers.delete().where(workers.c.id == self.id))
            rows.release(c, jobs.c.worker == self.id)
            rows.release(c, self._untaken)

    def reap(self) -> list[str]:
        """The workers that have fallen silent. Their jobs keep their money, for DBOS to hand them out again."""
        silent = workers.c.expires < self.database.now
        with self.database.begin() as c:
            if not (rows.exists(c, silent) or rows.exists(c, self._untaken)):
                return []
        with self.database.locked() as c:
            dead = list(c.scalars(workers.delete().where(silent).returning(workers.c.id)))
            fenced = {"worker": None, "lease": jobs.c.lease + 1, "place": None, "expires": self._expiry}
            c.execute(jobs.update().where(jobs.c.worker.in_(dead)).values(fenced))
            rows.release(c, self._untaken)
        return dead

    def admit(self, c: sa.Connection, scopes: Scopes, enqueue: Enqueue) -> None:
        """As many jobs as its lane has room for. A job's money is reserved in the transaction that enqueues it."""
        slots = c.scalar(sa.select(sa.func.sum(workers.c.slots)).where(workers.c.lane == self.lane)) or 0
        busy = c.scalar(sa.select(sa.func.count()).where(ACTIVE, jobs.c.lane == self.lane)) or 0
        for number, cap in list(islice(admission.admissible(c, scopes), max(0, slots - busy))):
            enqueue(c, number, self._reserve(c, rows.one(c, number), cap))
            c.execute(queue.update().values(turn=queue.c.turn + 1))

    def take(self, number: int, workflow: str) -> Job | None:
        """With a new lease. None for a workflow that the queue has given up on."""
        ours = (jobs.c.id == number, jobs.c.workflow == workflow)
        with self.database.locked() as c:
            if not rows.exists(c, workers.c.id == self.id):
                rows.release(c, *ours, jobs.c.worker.is_(None))
                return None
            c.execute(jobs.update().where(*ours).values(worker=self.id, lease=jobs.c.lease + 1, place=None))
            return next(iter(rows.listed(c, *ours)), None)

    def put_back(self, job: Job, crash: str | None) -> Job:
        """Once its process is gone. Nothing changes if that has ended the job, or lost its lease."""
        ours = (jobs.c.id == job.id, jobs.c.lease == job.lease)
        with self.database.locked() as c:
            if crash and job.crashes + 1 >= MAX_CRASHES:
                reason = f"its process died {MAX_CRASHES} times, at last with {crash}"
                rows.release(c, *ours, jobs.c.state == State.RUNNING, state=Outcome.FAILED, reason=reason)
            rows.release(c, *ours, crashes=job.crashes + bool(crash))
            return rows.one(c, job.id)

    def _reserve(self, c: sa.Connection, job: Job, cap: Decimal) -> str:
        run, workflow = job.run or new_id(), f"job-{job.id}-{secrets.token_hex(8)}"
        while rows.exists(c, jobs.c.run == run, jobs.c.id != job.id):
            run = new_id()
        place = {"workflow": workflow, "lane": self.lane, "expires": self._expiry}
        rows.change(c, job.id, state=State.RUNNING, held=cap, run=run, **place)
        return workflow

    @property
    def _expiry(self) -> sa.ColumnElement[float]:
        return self.database.now + self.lease

    @property
    def _untaken(self) -> sa.ColumnElement[bool]:
        """Admitted, and of no use where it is."""
        stranded = jobs.c.lane.not_in(sa.select(workers.c.lane)) | (jobs.c.expires < self.database.now)
        return ACTIVE & jobs.c.worker.is_(None) & (stranded | (jobs.c.state == State.CANCELLED))
