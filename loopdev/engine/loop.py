"""The one loop."""

from itertools import count
from typing import Protocol, TypeVar

from loopdev.scorer.progress import Standing
from loopdev.scorer.stop import Limits, Outcome, stop

A = TypeVar("A")


class Job(Protocol[A]):
    """`A` is an attempt with its assessment. The loop never looks inside one."""

    def obstacle(self, number: int) -> Outcome | None:
        """Why iteration `number` cannot be made, if it cannot."""

    def attempt(self, number: int, start: A | None) -> A: ...

    def passed(self, current: A) -> bool: ...

    def regressed(self, current: A, previous: A) -> bool: ...

    def compare(self, current: A, best: A | None) -> Standing | None:
        """None from a job that cannot compare, which therefore never plateaus."""

    def record(self, number: int, current: A, standing: Standing | None, *, best: bool) -> None: ...


def converge(job: Job[A], limits: Limits) -> Outcome:
    if obstacle := job.obstacle(1):
        return obstacle
    best = start = previous = None
    stalled = 0
    for number in count(1):
        current = job.attempt(number, start)
        regressed = previous is not None and job.regressed(current, previous)
        standing = Standing.WORSE if regressed else job.compare(current, best)
        passed, progress = job.passed(current), standing in (Standing.BETTER, None)
        if progress or (passed and not regressed):
            best = current
        if standing is not Standing.WORSE:
            start = current
        stalled, previous = 0 if progress else stalled + 1, current
        job.record(number, current, standing, best=best is current)
        obstacle = job.obstacle(number + 1)
        if outcome := stop(
            limits, iteration=number, stalled=stalled, passed=passed, regressed=regressed, obstacle=obstacle
        ):
            return outcome
    raise AssertionError("unreachable")
