"""The lines of ledger.jsonl. Changing a field's name or meaning needs a new FORMAT and a migration."""

from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from loopdev.ledger.documents import Mark, Record, TestChange
from loopdev.money import ZERO
from loopdev.scorer.progress import Standing
from loopdev.scorer.report import Report
from loopdev.scorer.score import Score
from loopdev.scorer.stop import Outcome

FORMAT = 1


class Ending(StrEnum):
    """How a request ended."""

    COMPLETE = "complete"
    CUT = "cut"  # at the output limit
    DECLINED = "declined"  # by the model
    LEAKED = "leaked"  # the reply held a secret, and is stored without it
    BROKEN = "broken"  # perhaps billed, and no usable answer came
    BUSY = "busy"  # refused unbilled; it may work later
    REFUSED = "refused"  # refused unbilled; it will not work later
    TOO_LONG = "too_long"  # refused unbilled; the prompt does not fit the model's window


class Usage(Record):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class DiffSize(Record):
    files: int
    added: int
    removed: int

    def __str__(self) -> str:
        return f"{self.files} file(s), +{self.added} -{self.removed}"


class Started(Record):
    event: Literal["started"] = "started"
    format: int = FORMAT
    run: str
    at: str
    job: Literal["feature", "reports", "check"]
    task: str
    budget_usd: Decimal
    options: dict[str, JsonValue] = Field(default_factory=dict)


class Reserved(Record):
    event: Literal["reserved"] = "reserved"
    key: str
    role: str
    model: str
    usd: Decimal
    max_tokens: int = 0
    prompt_hash: str = ""
    prompt: str = ""


class Settled(Record):
    """Carries the reply, so that no crash can separate what was paid from what it bought."""

    event: Literal["settled"] = "settled"
    key: str
    usd: Decimal
    ending: Ending = Ending.COMPLETE
    usage: Usage = Usage()
    seconds: float = 0
    text: str = ""


class Stepped(Record):
    event: Literal["stepped"] = "stepped"
    key: str
    value: JsonValue


class Iterated(Record):
    event: Literal["iterated"] = "iterated"
    number: int
    attempt: str
    report: Report
    score: Score
    standing: Standing | None
    scorecard: tuple[Mark, ...] = ()
    test_changes: tuple[TestChange, ...] = ()


class Ended(Record):
    event: Literal["ended"] = "ended"
    outcome: Outcome
    reason: str = ""
    best: int | None = None
    spent_usd: Decimal = ZERO
    branch: str | None = None
    commit: str | None = None
    diff: DiffSize | None = None
    pull_request: str | None = None
    notes: tuple[str, ...] = ()
    next_command: str = ""


Event = Annotated[Started | Reserved | Settled | Stepped | Iterated | Ended, Field(discriminator="event")]
