"""What jobs share: turns at each Ollama, and one pause when a provider says to wait."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from loopdev import progress
from loopdev.queue.jobs import ACTIVE, exists
from loopdev.queue.store import Lease
from loopdev.queue.tables import jobs, pauses
from loopdev.router.models import Model
from loopdev.router.throttle import Throttle

MAX_PAUSE = 3600  # seconds, after which a job that was not itself told may ask again
_HERE = ("127.0.0.1", "localhost", "::1", "0.0.0.0")


def place_of(host: str, port: int | None) -> str:
    """The same for all who mean one server."""
    return f"ollama at {socket.gethostname() if host in _HERE else host}:{port}"


@dataclass
class SharedThrottle(Throttle):
    """`locate` gives the place of this worker's Ollama."""

    lease: Lease
    locate: Callable[[], str]
    at_once: int

    @cached_property
    def ollama(self) -> str:
        return self.locate()

    @contextmanager
    def turn(self, model: Model) -> Iterator[None]:
        local = model.backend == "ollama"
        if local:
            self._wait_for_slot()
        self._wait_out_pause(self._account(model))
        try:
            yield
        finally:
            if local:
                self.lease.transact(lambda c: c.execute(jobs.update().where(self.lease.held).values(place=None)))

    def told_to_wait(self, model: Model, until: float) -> None:
        account, end = self._account(model), self.lease.database.now + min(until - time.time(), MAX_PAUSE)

        def pause(c: sa.Connection) -> None:
            c.execute(pauses.delete().where(pauses.c.account == account, pauses.c.until < end))
            if not exists(c, pauses.c.account == account):
                c.execute(pauses.insert().values(account=account, until=end))

        self.lease.transact(pause, locked=True)

    def _account(self, model: Model) -> str:
        return self.ollama if model.backend == "ollama" else model.account

    def _wait_out_pause(self, account: str) -> None:
        asked, said = sa.select(pauses.c.until - self.lease.database.now).where(pauses.c.account == account), False
        while (left := self.lease.transact(lambda c: c.scalar(asked)) or 0) > 0:
            if not said:
                progress.stage(f"Waiting: {account} has told the queue to wait, for {left:.0f} s more")
            said = True
            time.sleep(min(left, 2))
            self.lease.confirm()

    def _wait_for_slot(self) -> None:
        """First come, first served. A job's place goes with its lease, so a dead one keeps none."""
        there = ACTIVE & (jobs.c.place == self.ollama)

        def draw(c: sa.Connection) -> int:
            ticket: int = (c.scalar(sa.select(sa.func.max(jobs.c.ticket)).where(there)) or 0) + 1
            c.execute(jobs.update().where(self.lease.held).values(place=self.ollama, ticket=ticket))
            return ticket

        ahead = sa.select(sa.func.count()).where(there, jobs.c.ticket < self.lease.transact(draw, locked=True))
        while (waiting := (self.lease.transact(lambda c: c.scalar(ahead)) or 0) - self.at_once) >= 0:
            time.sleep(min(0.1 * (waiting + 1), 2))
            self.lease.confirm()
