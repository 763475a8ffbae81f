"""Do things once, and never book more than the cap."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from loopdev.errors import BadInput, NotVerified, OutOfBudget
from loopdev.ledger.events import FORMAT, Ended, Ending, Event, Iterated, Reserved, Settled, Started, Stepped
from loopdev.ledger.store import Store
from loopdev.money import ZERO, dollars

log = logging.getLogger(__name__)
T = TypeVar("T")


class Ledger:
    def __init__(self, store: Store) -> None:
        """Open what `store` holds. A new ledger's first event must be `Started`."""
        self._store = store
        self._lock = threading.RLock()
        self._steps: dict[str, Stepped] = {}
        self.events: list[Event] = []
        self.reserved: dict[str, Reserved] = {}
        self.settled: dict[str, Settled] = {}
        self.iterations: dict[int, Iterated] = {}
        self.ended: Ended | None = None
        self.budget = ZERO
        self._overrun: Settled | None = None
        self.spent = ZERO  # a request that has not settled counts at its whole reservation
        for number, line in enumerate(store.lines(), 1):
            event = _decode(line, number)
            if isinstance(event, Started) != (number == 1) or not self._follows(event):
                raise BadInput(f"line {number} of the ledger is out of order.")
            self._apply(event)

    @property
    def started(self) -> Started:
        first = self.events[0]
        assert isinstance(first, Started)
        return first

    @property
    def left(self) -> Decimal:
        return self.budget - self.spent

    def append(self, event: Event) -> None:
        with self._lock:
            self._store.append(event.model_dump_json().encode())
            self._apply(event)

    def step(self, key: str, fn: Callable[[], T], kind: type[T]) -> T:
        """Call `fn` and record its result, or return the result that `key` already has."""
        if key not in self._steps:
            self.append(Stepped(key=key, value=_adapter(kind).dump_python(fn(), mode="json")))
        return _load(kind, self._steps[key])

    def recorded(self, key: str, kind: type[T]) -> T | None:
        return _load(kind, self._steps[key]) if key in self._steps else None

    def buy(self, reservation: Reserved, call: Callable[[], Settled]) -> Settled:
        """The paid form of `step`: reserve the worst case, call, settle.

        The reservation is durable before `call` starts, and stays booked if `call` never returns.
        """
        with self._lock:
            if known := self.bought(reservation.key, reservation.prompt_hash):
                return known
            self._refuse_after_overrun()
            if reservation.usd > max(self.left, ZERO):
                raise OutOfBudget(f"{dollars(reservation.usd)} is needed and {dollars(self.left)} is left")
            self.append(reservation)
        settled = call()
        self.append(settled)
        self._refuse_after_overrun()
        return settled

    def bought(self, key: str, prompt_hash: str) -> Settled | None:
        """What `key` bought, if it was ever sent. A request that was in flight at a crash reads as broken."""
        if (reservation := self.reserved.get(key)) is None:
            return None
        if reservation.prompt_hash != prompt_hash:
            log.warning("The prompt of %s has changed since it was sent. Its recorded reply is used.", key)
        lost = Settled(key=key, usd=reservation.usd, ending=Ending.BROKEN, text="the reply was lost")
        return self.settled.get(key, lost)

    def cost(self, key: str) -> Decimal:
        return (self.settled.get(key) or self.reserved[key]).usd

    def _refuse_after_overrun(self) -> None:
        if settled := self._overrun:
            reservation = self.reserved[settled.key]
            raise Overrun(
                f"{reservation.model} billed {dollars(settled.usd)} against a reservation of "
                f"{dollars(reservation.usd)}. This is a fault in loopdev's prices or limits; please report it"
            )

    def _follows(self, event: Event) -> bool:
        return not isinstance(event, Settled) or (event.key in self.reserved and event.key not in self.settled)

    def _apply(self, event: Event) -> None:
        self.events.append(event)
        match event:
            case Started():
                self.budget = event.budget_usd
            case Ended():
                self.ended = event
            case Reserved():
                self.reserved[event.key] = event
                self.spent += event.usd
            case Settled():
                self.settled[event.key] = event
                self.spent += event.usd - self.reserved[event.key].usd
                if event.usd > self.reserved[event.key].usd:
                    self._overrun = event
            case Stepped():
                self._steps[event.key] = event
            case Iterated():
                self.iterations[event.number] = event


class Overrun(NotVerified):
    """A request cost more than its reservation, so no later reservation can be trusted."""


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def _load(kind: type[T], step: Stepped) -> T:
    value: T = _adapter(kind).validate_python(step.value)
    return value


def _decode(line: bytes, number: int) -> Event:
    if number == 1:
        with suppress(ValueError, KeyError, TypeError):
            if (version := json.loads(line)["format"]) != FORMAT:
                raise BadInput(f"the ledger has format {version}, and this loopdev reads {FORMAT}. Upgrade loopdev.")
    try:
        event: Event = _adapter(Event).validate_json(line)
    except ValidationError as error:
        raise BadInput(f"line {number} of the ledger is damaged: {error.errors()[0]['msg']}") from None
    return event
