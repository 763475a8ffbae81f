"""The queue's database: SQLite in the repository's git folder, or whatever an address names."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from loopdev import leaks
from loopdev.errors import BadInput, NotVerified
from loopdev.queue import tables
from loopdev.queue.tables import FORMAT, queue
from loopdev.workspace import known_secrets
from loopdev.workspace.git import Git

log = logging.getLogger(__name__)
T = TypeVar("T")

PATIENCE = 10  # leases, for which a lost database is waited for
_CREATING = 0x6C6F6F70  # the number of an advisory lock
# A worker that is paused in a transaction must not keep its locks, and a dead link must not hang one.
_POSTGRES = {
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "10",
    "options": "-c idle_in_transaction_session_timeout=10000",
}


class Unreachable(NotVerified):
    pass


@dataclass(frozen=True)
class Database:
    """`shared`: it was named, so its workers may be on other machines."""

    engine: sa.Engine
    shared: bool

    @classmethod
    @contextmanager
    def open(cls, repository: Git, address: str | None, *, create: bool = True, wait: int = 0) -> Iterator["Database"]:
        """Raises BadInput. Without `create`, a repository with no queue gets an empty one that is not kept.

        `wait` is the lease of a worker, for one of its processes.
        """
        url = _url(address) if address else _default_url(repository, create=create)
        if url.get_backend_name() == "sqlite":
            engine = sa.create_engine(url, connect_args={"timeout": 30})
        else:
            url = url.update_query_dict({**_POSTGRES, **url.query})
            engine = sa.create_engine(url, pool_pre_ping=True, pool_size=2, max_overflow=4)
        database = cls(engine, shared=bool(address))
        try:
            try:
                with_retries(wait, database._prepare)
            except Unreachable as error:
                raise BadInput(f"{error} Nothing was spent.") from None
            yield database
        finally:
            engine.dispose()

    def __str__(self) -> str:
        url = self.engine.url
        if self.is_sqlite:
            return url.database or "none yet"
        return f"postgresql://{url.host or ''}:{url.port or 5432}/{url.database}"

    @property
    def address(self) -> str:
        """With its password."""
        return self.engine.url.render_as_string(hide_password=False)

    @property
    def is_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    @property
    def now(self) -> sa.ColumnElement[float]:
        """By the database's clock, so that the workers' own need not agree."""
        text = "(julianday('now') - 2440587.5) * 86400" if self.is_sqlite else "date_part('epoch', clock_timestamp())"
        return sa.literal_column(f"({text})", sa.Double)

    @contextmanager
    def begin(self) -> Iterator[sa.Connection]:
        with self.errors(), self.engine.begin() as connection:
            yield connection

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = leaks.redact(str(getattr(error, "orig", error)).strip().partition("\n")[0])
            raise Unreachable(f"the queue's database, {self}, cannot be used: {cause.rstrip('.')}.") from None

    @contextmanager
    def locked(self, *, notify: bool = True) -> Iterator[sa.Connection]:
        """One of these at a time, among all workers. With `notify`, each of them looks at the queue again."""
        with self.begin() as connection:
            connection.execute(queue.update().values(turn=queue.c.turn + int(notify)))
            yield connection

    def _prepare(self) -> None:
        with self.begin() as c:
            if not sa.inspect(c).has_table(queue.name):
                if self.is_sqlite:
                    c.exec_driver_sql("PRAGMA journal_mode=WAL")
                    c.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    c.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_CREATING})")
                tables.schema.create_all(c)
                if c.scalar(sa.select(queue.c.format)) is None:
                    c.execute(queue.insert().values(format=FORMAT))
            if (version := c.scalar(sa.select(queue.c.format))) != FORMAT:
                raise BadInput(
                    f"the queue in {self} has format {version}, and this loopdev reads {FORMAT}. Upgrade loopdev."
                )


def with_retries(lease: float, action: Callable[[], T]) -> T:
    """Through a restart of the database. `action` must be safe to repeat, since a commit's answer can be lost."""
    deadline, warned = time.monotonic() + PATIENCE * lease, False
    while True:
        try:
            return action()
        except Unreachable as error:
            if time.monotonic() >= deadline:
                raise
            if not warned:
                log.warning("Waiting for up to %.0f s: %s", PATIENCE * lease, error)
            warned = True
            time.sleep(0.5)


def _default_url(repository: Git, *, create: bool) -> sa.URL:
    """Where `git clean` does not reach, and no clone can bring one."""
    file = repository.folder / "loopdev" / "queue.db"
    if create:
        file.parent.mkdir(exist_ok=True)
    return sa.URL.create("sqlite", database=str(file) if create or file.exists() else None)


def _url(address: str) -> sa.URL:
    known_secrets.hide([("", address)], private=False)
    try:
        url = sa.make_url(address.strip())
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database and url.database != ":memory:":
        return url.set(database=str(Path(url.database).absolute()))
    raise BadInput("--database takes postgresql://USER@HOST/NAME, or sqlite:///FILE.")
