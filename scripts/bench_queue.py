#!/usr/bin/env python3
"""The queue: jobs a minute with one worker and with four, `status` over 10,000 jobs, and an idle worker.

Each job is a whole default run, against a stand-in that takes 5 s a reply, with a new home and a dummy key.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil
import sqlalchemy as sa

from loopdev.queue.database import Database
from loopdev.queue.jobs import set_total
from loopdev.queue.leases import Member
from loopdev.queue.scopes import Scopes
from loopdev.queue.tables import jobs, lines
from loopdev.workspace.git import Git

sys.path.insert(0, str(Path(__file__).parents[1]))
postgres, repo, script, standin = (
    importlib.import_module(f"tests.support.{name}") for name in ("postgres", "repo", "script", "standin")
)

REPLY_SECONDS = 5
MANY = 10_000


@dataclass(frozen=True)
class Queue:
    root: Path
    env: dict[str, str]

    def start(self, *args: object) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "loopdev", "queue", *map(str, args)]
        return subprocess.Popen(command, cwd=self.root, env=self.env, stdout=PIPE, stderr=DEVNULL, text=True)

    def run(self, *args: object) -> str:
        printed: str = (running := self.start(*args)).communicate()[0]
        assert running.returncode == 0, printed
        return printed

    def fill(self, count: int) -> None:
        (tasks := self.root.with_name("tasks.txt")).write_text(f"{script.FEATURE}\n" * count)
        self.run("add", "--budget", 2, "--from", tasks)

    def opened(self) -> AbstractContextManager[Database]:
        return Database.open(Git(self.root), self.env.get("LOOPDEV_DATABASE"))


@contextmanager
def new_queue(*, on_postgres: bool) -> Iterator[Queue]:
    answers = script.Script()

    def slowly(request: object) -> object:
        time.sleep(REPLY_SECONDS)
        return answers(request)

    with tempfile.TemporaryDirectory() as home, standin.StandIn(slowly) as server, ExitStack() as stack:
        env = {"PATH": os.environ["PATH"], "HOME": home, **server.env}
        env |= {"https_proxy": "http://127.0.0.1:1", "no_proxy": "127.0.0.1"}
        if on_postgres:
            env["LOOPDEV_DATABASE"] = stack.enter_context(postgres.Postgres()).url
        yield Queue(repo.Repo.create(Path(home, "shop"), repo.SHOP).root, env)


def throughput(queue: Queue, workers: int, each: int, at_once: int) -> dict[str, float]:
    """From the workers' start to their end, so their start-up and the trial merge count."""
    queue.fill(count := workers * each)
    start, before = time.monotonic(), psutil.cpu_times()
    flags = ("--budget", 2 * count, "--ollama-requests", at_once, "--json")
    running = [queue.start("work", *flags) for _ in range(workers)]
    assert [json.loads(one.communicate()[0])["counts"] for one in running] == [{"ready": count}] * workers
    seconds, after = time.monotonic() - start, psutil.cpu_times()
    with queue.opened() as database, database.begin() as c:
        stored = [json.loads(line) | {"size": len(line)} for line in c.scalars(sa.select(lines.c.line))]
    settled = [line for line in stored if line["event"] == "settled"]
    return {
        "jobs_a_minute": 60 * count / seconds,
        "cpu_seconds_a_job": (after.user + after.system - before.user - before.system) / count,
        "requests_a_job": len(settled) / count,
        "ledger_lines_a_job": len(stored) / count,
        "ledger_kb_a_job": sum(line["size"] for line in stored) / count / 1000,
    }


def crowded(queue: Queue, runs: int) -> dict[str, float]:
    """Half of the jobs are marked as ended. The rest wait, since the total is spent, under a worker with --watch."""
    queue.fill(MANY)
    with queue.opened() as database, database.locked() as c:
        ended = {"state": "plateau", "spent": 1, "score": 80, "branch": "feat/discount", "reason": "no progress"}
        c.execute(jobs.update().where(jobs.c.id <= MANY // 2).values(ended))
    figures: dict[str, float] = {}
    for name, flags in (("status", ()), ("status_json", ("--json",))):
        times = []
        for _ in range(runs):
            start = time.monotonic()
            assert queue.run("status", *flags).count(script.FEATURE) == MANY
            times.append(time.monotonic() - start)
        figures |= {f"{name}_seconds": statistics.median(times), f"{name}_slowest": max(times)}
    idle = queue.start("work", "--watch", "--budget", MANY // 2)
    time.sleep(10)
    (process := psutil.Process(idle.pid)).cpu_percent()
    before = load(queue)
    time.sleep(30)
    if after := load(queue):
        figures |= {"idle_connections": after[0], "idle_transactions_a_second": (after[1] - before[1]) / 30}
    family = [process, *process.children(recursive=True)]
    figures |= {"idle_mb": sum(one.memory_info().rss for one in family) / 1e6, "idle_cpu": process.cpu_percent() / 100}
    idle.terminate()
    idle.communicate()
    return figures | {"admission_seconds": admission(queue)}


def load(queue: Queue) -> tuple[int, ...]:
    """PostgreSQL's other connections, and its transactions so far."""
    query = "SELECT numbackends - 1, xact_commit + xact_rollback FROM pg_stat_database WHERE datname = 'postgres'"
    with queue.opened() as database, database.begin() as c:
        return () if database.is_sqlite else tuple(map(int, c.exec_driver_sql(query).one()))


def admission(queue: Queue) -> float:
    """How long the queue's lock is held to admit one job, with 1,000 running. DBOS's one insert is left out."""
    times, scopes = [], Scopes(())
    with queue.opened() as database:
        set_total(database, Decimal(2 * MANY))
        for slots in (1000, *[1] * 20):
            (member := Member(database, slots, 600)).join()
            start = time.monotonic()
            with database.locked() as c:
                member.admit(c, scopes, lambda *_: None)
            times.append(time.monotonic() - start)
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=4, help="jobs for each worker")
    parser.add_argument("--ollama-requests", type=int, default=4, help="how many the stand-in's Ollama takes at once")
    parser.add_argument("--runs", type=int, default=5, help="of status")
    parser.add_argument("--postgres", action="store_true", help="start one, and use it in place of SQLite")
    parser.add_argument("--json", action="store_true")
    args, result = parser.parse_args(), dict[str, float]()
    for workers in (1, 4):
        with new_queue(on_postgres=args.postgres) as queue:
            figures = throughput(queue, workers, args.each, args.ollama_requests)
        result |= {f"{key}_with_{workers}": value for key, value in figures.items()}
    with new_queue(on_postgres=args.postgres) as queue:
        result |= crowded(queue, args.runs)
    result["times_one_worker"] = times = result["jobs_a_minute_with_4"] / result["jobs_a_minute_with_1"]
    met = times >= 3 and max(result["status_seconds"], result["status_json_seconds"]) < 2 and result["idle_mb"] < 200
    shown = {key: round(value, 3) for key, value in result.items()}
    print(json.dumps({**shown, "met": met}) if args.json else "\n".join(f"{k}: {v}" for k, v in shown.items()))
    sys.exit(not met)


if __name__ == "__main__":
    main()
