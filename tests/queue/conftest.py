from decimal import Decimal

import psutil
import pytest

from loopdev.queue import jobs
from loopdev.queue.database import Database
from loopdev.queue.leases import Member
from loopdev.queue.scopes import Scopes
from loopdev.workspace.git import Git
from tests.support import backlog
from tests.support.postgres import Postgres


@pytest.fixture
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture
def add(loopdev, repo):
    def adding(*args, budget="0.50"):
        ran = loopdev("queue", "add", "--budget", budget, "--json", *args)
        assert ran.code == 0, ran.err
        return ran.json["ids"]

    return adding


@pytest.fixture
def worker(monkeypatch):
    """Starts `queue work` as a process, which does not outlive the test."""
    monkeypatch.setenv("LOOPDEV_MEMORY", "false")
    started = []

    def start(*args, **options):
        started.append(backlog.worker(*args, **options))
        return started[-1]

    yield start
    for each in started:
        if each.poll() is None:
            for process in [*psutil.Process(each.pid).children(), each]:
                process.kill()
        each.communicate()


class Harness:
    """A queue whose workers are played by the test."""

    def __init__(self, database):
        self.database, self.enqueued = database, {}

    def member(self, slots=3, lease=60):
        (member := Member(self.database, slots, lease)).join()
        return member

    def total(self, usd):
        jobs.set_total(self.database, Decimal(usd))

    def admit(self, member, files=()):
        """What each running job holds."""
        with self.database.locked() as c:
            member.admit(c, Scopes(files), lambda _, number, workflow: self.enqueued.update({number: workflow}))
            return {job.id: float(job.held) for job in jobs.listed(c, jobs.ACTIVE)}

    def take(self, member, number):
        return member.take(number, self.enqueued[number])

    def end(self, number, state, spent):
        with self.database.locked() as c:
            jobs.release(c, jobs.jobs.c.id == number, state=state, spent=Decimal(spent))

    def job(self, number):
        with self.database.begin() as c:
            return jobs.one(c, number)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def harness(request, repo, monkeypatch):
    address = request.getfixturevalue("postgres").url if request.param == "postgres" else None
    if address:
        monkeypatch.setenv("LOOPDEV_DATABASE", address)
    with Database.open(Git(repo.root), address) as database:
        yield Harness(database)
