"""The loop over saved reports: the real control logic, offline."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from loopdev.engine.kind import JobKind
from loopdev.engine.loop import converge
from loopdev.engine.scoring import Attempt, ScoredJob, limits_of, policy_of
from loopdev.errors import BadInput
from loopdev.jobs.reports.files import load_report, load_rubric
from loopdev.ledger.events import Ended, Reserved, Settled
from loopdev.scorer.progress import Scored, Standing
from loopdev.scorer.stop import Outcome
from loopdev.settings import Settings
from loopdev.wording import counted


class _Exhausted(Exception):
    pass


@dataclass
class ReportsJob(ScoredJob[Decimal]):
    """An attempt's work is what it costs."""

    attempts: Sequence[Attempt[Decimal]]

    def obstacle(self, number: int) -> Outcome | None:
        over_budget = number <= len(self.attempts) and self.attempts[number - 1].work > self.folder.ledger.left
        return Outcome.BUDGET if over_budget else None

    def attempt(self, number: int, start: Attempt[Decimal] | None) -> Attempt[Decimal]:
        if number > len(self.attempts):
            raise _Exhausted
        current, key = self.attempts[number - 1], f"report/{number}"
        reservation = Reserved(key=key, role="report", model="none", usd=current.work)
        self.folder.ledger.buy(reservation, lambda: Settled(key=key, usd=current.work))
        return current

    def compare(self, current: Attempt[Decimal], best: Attempt[Decimal] | None) -> Standing | None:
        return super().compare(current, best) if current.scored.score.verified else Standing.WORSE


@dataclass
class ReportsKind(JobKind):
    name = "reports"
    asks_models = runs_on_finish = False

    attempts: Sequence[Attempt[Decimal]]

    @classmethod
    def of(cls, paths: Sequence[Path], rubric: str | None, settings: Settings, budget: Decimal, home: Path) -> Self:
        """Every report is read before the first is charged for."""
        policy, dimensions, attempts = policy_of(settings), load_rubric(rubric), []
        for path in paths:
            report = load_report(path, dimensions)
            cost = settings.dry_cost if report.cost_usd is None else report.cost_usd
            attempts.append(Attempt(str(path).encode(errors="replace").decode(), cost, Scored.of(report, policy)))
        if len({bool(each.scored.report.ratings) for each in attempts if each.scored.score.verified}) > 1:
            raise BadInput("--reports: some are of code and some of prose, and their scores cannot be compared.")
        return cls(counted(len(paths), "saved report"), budget, settings, home, (), attempts)

    def options(self) -> dict[str, JsonValue]:
        return self.settings.model_dump(mode="json", include={"score", "max_iters", "patience", "weights", "floors"})

    def roles(self) -> list[str]:
        return []

    @cached_property
    def job(self) -> ReportsJob:
        return ReportsJob(self.folder, self.attempts)

    def work(self) -> Outcome:
        try:
            return converge(self.job, limits_of(self.settings, self.folder.ledger))
        except _Exhausted:
            return Outcome.REPORTS_EXHAUSTED

    def ending(self, outcome: Outcome, reason: str) -> Ended:
        number, best = self.job.best or (None, self.attempts[0])
        return Ended(
            outcome=outcome,
            reason=reason,
            best=number,
            spent_usd=self.folder.ledger.spent,
            notes=("A dry run: no model was called, and no money was spent.",),
            next_command=shlex.join(["loopdev", "score", best.name]),
        )
