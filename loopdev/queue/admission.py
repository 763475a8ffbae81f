"""Which queued jobs may start now, and with how much money. The caller holds the queue's lock."""

from collections.abc import Iterator
from decimal import Decimal

import sqlalchemy as sa

from loopdev.currency import ZERO
from loopdev.queue import jobs as rows
from loopdev.queue.jobs import ACTIVE, Job, Money, State
from loopdev.queue.scopes import Scope, Scopes
from loopdev.queue.tables import jobs
from loopdev.scorer.stop import Outcome

LEAST_SHARE = Decimal("0.1")  # of its budget, with less than which a job would only waste what it got


def admissible(c: sa.Connection, scopes: Scopes) -> Iterator[tuple[int, Decimal]]:
    """Each job with its cap, in the order of their adding, and on the assumption that those before it have started."""
    money, running = Money.of(c), rows.listed(c, ACTIVE)
    if money.total is None:
        return
    left, may_come_back = money.left, any(job.held > job.spent for job in running)
    claimed = {tuple(job.scope) for job in running}
    first = jobs.alias()
    free_to_go = jobs.c.after.is_(None) | sa.exists().where(first.c.id == jobs.c.after, first.c.state == Outcome.READY)
    waiting = sa.select(jobs.c.id, jobs.c.budget, jobs.c.spent, jobs.c.scope).order_by(jobs.c.id)
    for number, budget, spent, patterns in c.execute(waiting.where(jobs.c.state == State.QUEUED, free_to_go)).all():
        need, scope = max(ZERO, budget - spent), Scope(patterns)
        share = _share(budget, spent, left)
        if share is None and not may_come_back:
            continue
        if any(scopes.overlap(scope, other) for other in claimed):
            continue
        if share is None or (share < need and may_come_back):
            left = ZERO  # it waits for what comes back, and no later job takes that first
            continue
        yield number, spent + share
        left, may_come_back = left - share, may_come_back or share > 0
        claimed.add(scope)


def fits(job: Job, money: Money) -> bool:
    """Whether it could start, if the running jobs gave back all that they hold."""
    return _share(job.budget, job.spent, money.left + money.reserved) is not None


def _share(budget: Decimal, spent: Decimal, left: Decimal) -> Decimal | None:
    """What a job would get of `left`, or None if that is too little to go on with."""
    need = max(ZERO, budget - spent)
    return min(need, left) if left >= min(need, budget * LEAST_SHARE) else None
