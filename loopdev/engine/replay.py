"""What a replay takes from the record, and how its iterations compare with the recorded ones."""

from collections.abc import Callable
from dataclasses import dataclass

from loopdev.engine.scoring import begin
from loopdev.ledger.events import Ended, Iterated, Stepped
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import MemoryStore


@dataclass(frozen=True)
class Result:
    tree: str | None
    aggregate: float
    gate_pass: bool


@dataclass(frozen=True)
class Comparison:
    """`now` is None for an iteration that the replay did not reach."""

    number: int
    then: Result
    now: Result | None

    @property
    def same(self) -> bool:
        return self.then == self.now


def inputs_of(original: Ledger, redone: tuple[str, ...]) -> Ledger:
    """What came from outside: replies, a person's changes, the clock, the package index. Nothing that we worked out."""
    ledger = Ledger(MemoryStore())
    for event in original.events:
        if not (isinstance(event, Iterated | Ended) or (isinstance(event, Stepped) and event.key.startswith(redone))):
            ledger.append(event)
    for number in original.iterations:
        begin(ledger, number)
    return ledger


def compared(original: Ledger, replayed: Ledger, tree_of: Callable[[str], str | None]) -> list[Comparison]:
    def result(each: Iterated) -> Result:
        return Result(each.tree or tree_of(each.attempt), each.score.aggregate, each.score.gate_pass)

    return [
        Comparison(number, result(then), result(now) if (now := replayed.iterations.get(number)) else None)
        for number, then in original.iterations.items()
    ]
