"""DBOS: it keeps the admitted jobs in order, gives each to one worker, and gives out a dead worker's again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSConfig, DBOSPortableJSONSerializer, EnqueueOptions

from loopdev.queue.leases import Member

APPLICATION, WORKFLOW = "loopdev", "job"
VERSION = "1"  # by default it follows the source, and an upgrade would strand the jobs that had begun
POLL = 0.25  # seconds, on SQLite. A database that many share is asked less often


@dataclass(frozen=True)
class Dispatch:
    client: DBOSClient
    lane: str

    @classmethod
    @contextmanager
    def open(cls, member: Member, take: Callable[[int, str], None]) -> Iterator["Dispatch"]:
        """`take` is called in a thread, with a job's number and its workflow's id."""
        engine, serializer = member.database.engine, DBOSPortableJSONSerializer()
        config: DBOSConfig = {
            "name": APPLICATION,
            "system_database_url": member.database.address,
            "system_database_engine": engine,
            "application_version": VERSION,
            "executor_id": member.id,  # by default all are one, and run each other's jobs
            "serializer": serializer,
            "use_listen_notify": False,
            "log_level": "CRITICAL",
        }
        DBOS(config=config)

        @DBOS.step()
        def carry_out(number: int, workflow: str) -> None:  # DBOS stores this name, and checks it on recovery
            take(number, workflow)

        @DBOS.workflow(name=WORKFLOW)
        def job(number: int) -> None:
            carry_out(number, str(DBOS.workflow_id))

        try:
            DBOS.listen_queues([member.lane])
            with member.database.errors():
                DBOS.launch()
                poll = POLL if member.database.is_sqlite else 4 * POLL
                DBOS.register_queue(member.lane, worker_concurrency=member.slots, polling_interval_sec=poll)
                client = DBOSClient(system_database_engine=engine, serializer=serializer, application_name=APPLICATION)
            yield cls(client, member.lane)
        finally:
            DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=2)

    def enqueue(self, c: sa.Connection, number: int, workflow: str) -> None:
        options: EnqueueOptions = {"workflow_name": WORKFLOW, "queue_name": self.lane, "workflow_id": workflow}
        self.client.enqueue_in_transaction(c, {**options, "app_version": VERSION}, number)

    def recover(self, dead: list[str]) -> None:
        DBOS.recover_workflows(dead)
