"""What a ledger adds up to: the one reading of it that the views, the terminal and --json share."""

from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import Any

from loopdev.ledger.documents import Design, Plan
from loopdev.ledger.events import Ended, Iterated, Reserved, Settled, Started
from loopdev.ledger.ledger import Ledger
from loopdev.money import ZERO

RESULT_FORMAT = 1


@dataclass(frozen=True)
class Spend:
    role: str
    model: str
    requests: int
    tokens_in: int
    tokens_out: int
    usd: Decimal


@dataclass(frozen=True)
class Summary:
    started: Started
    design: Design | None
    plan: Plan | None
    iterations: tuple[Iterated, ...]
    spending: tuple[Spend, ...]
    spent: Decimal
    ended: Ended | None

    @classmethod
    def of(cls, ledger: Ledger) -> "Summary":
        return cls(
            started=ledger.started,
            design=ledger.recorded("design", Design),
            plan=ledger.recorded("plan", Plan),
            iterations=_costed(ledger),
            spending=_spending(ledger),
            spent=ledger.spent,
            ended=next((event for event in reversed(ledger.events) if isinstance(event, Ended)), None),
        )

    @property
    def best(self) -> Iterated | None:
        number = self.ended.best if self.ended else None
        return next((iteration for iteration in self.iterations if iteration.number == number), None)

    def to_json(self, run_dir: str) -> dict[str, Any]:
        ended, best = self.ended, self.best
        assert ended is not None
        return {
            "format": RESULT_FORMAT,
            "run": self.started.run,
            "outcome": ended.outcome,
            "reason": ended.reason,
            "iterations": len(self.iterations),
            "best_iteration": ended.best,
            "spent_usd": float(self.spent),
            "budget_usd": float(self.started.budget_usd),
            "branch": ended.branch,
            "commit": ended.commit,
            "run_dir": run_dir,
            "score": asdict(best.score) if best else None,
            "scorecard": [
                {**mark.criterion.model_dump(), "state": mark.state, "basis": mark.basis}
                for mark in (best.scorecard if best else ())
            ],
            "test_changes": [change.model_dump() for change in (best.test_changes if best else ())],
            "spending": [{**asdict(spend), "usd": float(spend.usd)} for spend in self.spending],
            "notes": ended.notes,
            "next_command": ended.next_command,
        }


def _costed(ledger: Ledger) -> tuple[Iterated, ...]:
    """Each iteration, its report carrying what was booked since the iteration before."""
    iterations, cost = [], ZERO
    for event in ledger.events:
        if isinstance(event, Reserved):
            cost += ledger.cost(event.key)
        elif isinstance(event, Iterated):
            iterations.append(event.model_copy(update={"report": replace(event.report, cost_usd=cost)}))
            cost = ZERO
    return tuple(iterations)


def _spending(ledger: Ledger) -> tuple[Spend, ...]:
    groups: dict[tuple[str, str], list[Settled]] = {}
    for key, reserved in ledger.reserved.items():
        settled = ledger.settled.get(key) or Settled(key=key, usd=reserved.usd)
        groups.setdefault((reserved.role, reserved.model), []).append(settled)
    return tuple(
        Spend(
            role,
            model,
            requests=len(group),
            tokens_in=sum(s.usage.input + s.usage.cache_read + s.usage.cache_write for s in group),
            tokens_out=sum(s.usage.output for s in group),
            usd=sum((s.usd for s in group), ZERO),
        )
        for (role, model), group in groups.items()
    )
