"""What the jobs that the scorer assesses have in common."""

from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from loopdev.ledger.documents import Mark, TestChange
from loopdev.ledger.events import Iterated
from loopdev.ledger.folder import RunFolder
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.steps import Taken
from loopdev.progress import Status, tell
from loopdev.scorer import progress
from loopdev.scorer.progress import Scored, Standing
from loopdev.scorer.score import Policy
from loopdev.scorer.stop import Limits, Outcome
from loopdev.settings import Settings
from loopdev.wording import counted

W = TypeVar("W")


@dataclass(frozen=True)
class Attempt(Generic[W]):
    name: str
    work: W
    scored: Scored
    scorecard: tuple[Mark, ...] = ()
    test_changes: tuple[TestChange, ...] = ()
    tree: str | None = None
    steps: tuple[Taken, ...] = ()


@dataclass
class ScoredJob(Generic[W]):
    folder: RunFolder
    best: tuple[int, Attempt[W]] | None = field(default=None, init=False)
    reached: int = field(default=0, init=False)

    def passed(self, current: Attempt[W]) -> bool:
        return current.scored.score.gate_pass

    def regressed(self, current: Attempt[W], previous: Attempt[W]) -> bool:
        return progress.regressed(current.scored.report, previous.scored.report)

    def compare(self, current: Attempt[W], best: Attempt[W] | None) -> Standing | None:
        return progress.compare(current.scored, best.scored) if best else Standing.BETTER

    def record(self, number: int, current: Attempt[W], standing: Standing | None, *, best: bool) -> None:
        report, score = current.scored.report, current.scored.score
        if best:
            self.best = number, current
        event = Iterated(
            number=number,
            attempt=current.name,
            tree=current.tree,
            report=report,
            score=score,
            standing=standing,
            scorecard=current.scorecard,
            test_changes=current.test_changes,
            steps=current.steps,
        )
        # An iteration that was cut short is recorded again once a resumed run has finished it.
        if (old := self.folder.ledger.iterations.get(number)) is None or (old.attempt, old.report) != (
            current.name,
            report,
        ):
            self.folder.ledger.append(event)
        self.reached = number
        text = f"{f'Iteration {number}' if number else 'The original'}: {event}"
        tell(text, Status(score=str(score) if best and not event.unmeasured else None))


class VerdictJob(ScoredJob[None]):
    """Its attempts pass or fail and cannot be ranked, so it never plateaus."""

    def obstacle(self, number: int) -> Outcome | None:
        return None

    def regressed(self, current: Attempt[None], previous: Attempt[None]) -> bool:
        return False

    def compare(self, current: Attempt[None], best: Attempt[None] | None) -> Standing | None:
        return None


def decided(scored: Scored, reasons: tuple[str, ...]) -> Scored:
    """It passes exactly when there is no reason against it, whatever its score."""
    return replace(scored, score=replace(scored.score, gate_pass=not reasons, reasons=reasons, verified=True))


def begin(ledger: Ledger, number: int) -> None:
    """So that a resumed run enters an iteration that it had begun, though little money is left."""
    ledger.step(f"began/{number}", lambda: True, bool)


def has_begun(ledger: Ledger, number: int) -> bool:
    return f"began/{number}" in ledger.steps or number in ledger.iterations


def policy_of(settings: Settings) -> Policy:
    return Policy.of(settings.score, settings.weights, settings.floors)


def limits_of(settings: Settings, ledger: Ledger) -> Limits:
    if latest := next(reversed(ledger.resumed), None):
        return Limits(latest.max_iters, settings.patience, latest.since)
    return Limits(settings.max_iters, settings.patience)


def explain(outcome: Outcome, limits: Limits) -> str:
    return {
        Outcome.READY: "the gate passed",
        Outcome.BUDGET: "the next step does not fit in the budget",
        Outcome.MAX_ITERS: f"the gate had not passed after {counted(limits.max_iters, 'iteration')}",
        Outcome.PLATEAU: f"{counted(limits.patience, 'iteration')} in a row made no progress",
        Outcome.SECURITY_REGRESSION: "the last attempt was less secure than the one before",
        Outcome.REPORTS_EXHAUSTED: "no report passed the gate",
    }.get(outcome, "")
