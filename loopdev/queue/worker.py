"""A worker: it keeps its heartbeat, admits what may start, and runs what DBOS gives it."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

from loopdev import leaks
from loopdev.currency import dollars
from loopdev.queue import admission, trial_results
from loopdev.queue import jobs as rows
from loopdev.queue.children import Children
from loopdev.queue.database import Database, Unreachable, with_retries
from loopdev.queue.dispatch import Dispatch
from loopdev.queue.jobs import ACTIVE, State
from loopdev.queue.leases import Member
from loopdev.queue.scopes import Scopes
from loopdev.queue.tables import jobs, queue, workers
from loopdev.queue.trial_results import Trial, Trials
from loopdev.scorer.stop import Outcome
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)

TICK = 0.5  # seconds
BEATS = 6  # in a lease


class _Replaced(Exception):
    pass


def work(
    database: Database, repository: Git, slots: int, lease: int, env: Mapping[str, str], on_idle: Callable[[], bool]
) -> None:
    """Until no job runs or can, on any worker. Raises Unreachable if the database stays away.

    `env` is for its jobs' processes. `on_idle` is called when no job can run. It may add one, and says whether to stay.
    """
    scopes = Scopes(repository.files("HEAD"))
    while True:
        try:
            return _Worker(Member(database, slots, lease), Children(repository.root, env), scopes, on_idle).work()
        except _Replaced:
            log.warning("This worker was silent for too long, and its jobs went to others. It starts afresh.")


@dataclass
class _Worker:
    member: Member
    children: Children
    scopes: Scopes
    on_idle: Callable[[], bool]
    _wake: threading.Event = field(default_factory=threading.Event)
    _taken: set[str] = field(default_factory=set)  # the names of its jobs' processes
    _seen: int | None = None  # the turn of the queue at the last look
    _idle: bool = False
    _trial_done: bool = False
    _last_beat: float = float("-inf")
    _steady_since: float = 0

    def work(self) -> None:
        self.member.join()
        try:
            with Dispatch.open(self.member, self._take) as dispatch:
                try:
                    while with_retries(self.member.lease, partial(self._tick, dispatch)):
                        if self._wake.wait(TICK):
                            self._wake.clear()
                            self._seen = None
                finally:
                    self.children.close()
        finally:
            with suppress(Unreachable):
                self.member.leave()

    def _tick(self, dispatch: Dispatch) -> bool:
        """Whether to go on."""
        self._beat(dispatch)
        with self.member.database.begin() as c:
            turn = c.scalar(sa.select(queue.c.turn))
        if turn != self._seen:
            self._schedule(dispatch)
            self._seen = turn
        if not self._idle:
            return True
        stays = self.on_idle()
        return self._ensure_trial() or stays

    def _beat(self, dispatch: Dispatch) -> None:
        now, lease = time.monotonic(), self.member.lease
        if now < self._last_beat + lease / BEATS:
            return
        if not self.member.beat():
            raise _Replaced
        # After a gap of our own, it may be the database that was away. The others get time to come back too.
        if now > self._last_beat + lease / 2:
            self._steady_since = now
        self._last_beat = now
        if now > self._steady_since + lease / 2 and (dead := self.member.reap()):
            log.warning("%s fell silent. What was running there is taken up again.", ", ".join(dead))
            with self.member.database.errors():
                dispatch.recover(dead)

    def _schedule(self, dispatch: Dispatch) -> None:
        """With every slot in use it leaves the queue's lock to others, so that busy workers do not wait in line."""
        database = self.member.database
        with database.begin() as c:
            for job in rows.listed(c, ACTIVE, jobs.c.worker == self.member.id, jobs.c.state == State.CANCELLED):
                self.children.stop(f"job {job.id}")
        self._idle = False
        if len(self._taken) >= self.member.slots:
            return
        with database.locked(notify=False) as c:
            self.member.admit(c, self.scopes, dispatch.enqueue)
            busy = self._taken or rows.exists(c, ACTIVE)
            self._idle = not (busy or any(admission.admissible(c, self.scopes)))
            self._trial_done = self._idle and Trials.current(c) is not None

    def _take(self, number: int, workflow: str) -> None:
        lease, name = self.member.lease, f"job {number}"
        with suppress(Unreachable):  # the main thread says so
            if (job := with_retries(lease, partial(self.member.take, number, workflow))) is None:
                return
            self._taken.add(name)
            try:
                how = "goes on" if job.lines else "starts"
                log.info("%s %s, with %s: %s", name, how, dollars(job.held), job.task.partition("\n")[0][:80])
                crash = self.children.run(name, "queue-take", number, job.lease)
                job = with_retries(lease, partial(self.member.put_back, job, crash and leaks.redact(crash)))
                why = f": {job.reason}" if job.reason else ""
                log.info("%s: %s, after %s%s", name, job.state, dollars(job.spent), why)
            finally:
                self._taken.discard(name)
                self._wake.set()

    def _ensure_trial(self) -> bool:
        """Whether it is still to come. One worker makes it, and the others wait for that."""
        if self._trial_done:
            return False
        with self.member.database.locked(notify=False) as c:
            if Trials.current(c) or rows.exists(c, workers.c.checking):
                return True
            c.execute(workers.update().where(workers.c.id == self.member.id).values(checking=True))
            numbers = trial_results.ready(c)
        threading.Thread(target=self._run_trial, args=(numbers,), daemon=True).start()
        return True

    def _run_trial(self, numbers: tuple[int, ...]) -> None:
        crash = self.children.run("together", "queue-try-out")

        def done() -> None:
            with self.member.database.locked() as c:
                c.execute(workers.update().where(workers.c.id == self.member.id).values(checking=False))
                if crash:
                    failed = Trial(target=None, outcome=Outcome.NOT_VERIFIED, reason=leaks.redact(crash))
                    Trials(of=numbers, trials=(failed,)).save(c)

        with suppress(Unreachable):
            with_retries(self.member.lease, done)
        self._wake.set()
