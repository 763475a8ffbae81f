"""What is known of how models did: the record that the history stores, and the policy reads."""

from typing import Annotated

from pydantic import Field

from loopdev.ledger.documents import Record

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Turn(Record):
    """All of one model's requests on one task. `accepted` is the checks' word, and `right` the best that is known."""

    model: str
    accepted: bool
    right: bool
    usd: Amount = 0
    seconds: Amount = 0


class Episode(Record):
    """One task of a role. `spared` are the higher rungs, which would have been asked had these turns failed."""

    role: str
    turns: tuple[Turn, ...]
    spared: tuple[str, ...] = ()
