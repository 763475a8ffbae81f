"""A job's ledger, in the database. A line is taken only from the holder of the job's latest lease."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from loopdev import atomic
from loopdev.currency import ZERO
from loopdev.engine.branch import COMMITS
from loopdev.errors import NotVerified
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import FileStore, MemoryStore, Store
from loopdev.queue.database import Database, Unreachable, with_retries
from loopdev.queue.jobs import Job, State, exists
from loopdev.queue.tables import jobs, lines
from loopdev.scorer.progress import Standing

T = TypeVar("T")


class Dropped(BaseException):
    """The job is no longer this process's. No stage may handle that as it handles a failure, and go on."""


@dataclass(frozen=True)
class Lease:
    database: Database
    job: Job
    seconds: int

    @property
    def held(self) -> sa.ColumnElement[bool]:
        return (jobs.c.id == self.job.id) & (jobs.c.lease == self.job.lease)

    def transact(self, action: Callable[[sa.Connection], T], *, locked: bool = False) -> T:
        def once() -> T:
            with self.database.locked(notify=False) if locked else self.database.begin() as c:
                return action(c)

        try:
            return with_retries(self.seconds, once)
        except Unreachable as error:
            raise Dropped(str(error)) from None

    def confirm(self) -> None:
        if not self.transact(lambda c: exists(c, self.held)):
            raise Dropped("another worker has taken it over")


def lines_of(c: sa.Connection, number: int) -> list[bytes]:
    return list(c.scalars(sa.select(lines.c.line).where(lines.c.job == number).order_by(lines.c.number)))


def ledger_of(stored: list[bytes]) -> Ledger:
    """To look at."""
    memory = MemoryStore()
    for line in stored:
        memory.append(line)
    return Ledger(memory)


def mirror(path: Path, stored: list[bytes]) -> None:
    """A copy for `show` and `merge`. What those have added to it stays."""
    text = b"".join(line + b"\n" for line in stored)
    if text and not (path.exists() and path.read_bytes().startswith(text)):
        atomic.write(path, text)


class SharedStore(Store):
    """`push` gets each commit before a line names it."""

    def __init__(self, lease: Lease, stored: list[bytes], push: Callable[[str], None], path: Path) -> None:
        mirror(path, stored)
        self._lease, self._lines, self._push, self._copy = lease, list(stored), push, FileStore(path)
        self._booked: dict[str, Decimal] = {}
        for line in stored:
            self._booked |= _booking(json.loads(line))

    def lines(self) -> list[bytes]:
        return list(self._lines)

    def confirm(self) -> None:
        self._lease.confirm()

    def append(self, line: bytes) -> None:
        event, number, lease = json.loads(line), len(self._lines) + 1, self._lease
        if event["event"] == "stepped" and event["key"].startswith(COMMITS):
            self._push(event["value"])
        booked = self._booked | _booking(event)
        spent = sum(booked.values(), ZERO)
        update = jobs.update().where(lease.held)
        if event["event"] == "reserved":  # the cap is held here too, whatever the ledger believes
            update = update.where(jobs.c.state == State.RUNNING, jobs.c.held >= spent)

        def write(c: sa.Connection) -> bool:
            if not c.execute(update.values(lines=number, spent=spent, **_shown(event))).rowcount:
                return False
            c.execute(lines.delete().where(lines.c.job == lease.job.id, lines.c.number == number))  # of a lost answer
            c.execute(lines.insert().values(job=lease.job.id, number=number, line=line))
            return True

        if not lease.transact(write):
            lease.confirm()
            raise NotVerified("the job is cancelled, or the queue holds no money for its next request")
        self._booked = booked
        self._lines.append(line)
        with suppress(OSError):
            self._copy.append(line)


def _booking(event: dict[str, Any]) -> dict[str, Decimal]:
    return {event["key"]: Decimal(event["usd"])} if event["event"] in ("reserved", "settled") else {}


def _shown(event: dict[str, Any]) -> dict[str, Any]:
    """For `status`, while it runs."""
    if event["event"] == "iterated" and event["standing"] == Standing.BETTER:
        return {"score": event["score"]["aggregate"]}
    return {"branch": event["value"]} if event["event"] == "stepped" and event["key"].startswith("branch") else {}
