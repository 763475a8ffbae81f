"""What the router asks of a backend."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from loopdev.ledger.events import Ending, Usage

Effort = Literal["low", "medium", "high"]  # how much a model may think
_BY_STATUS = {401: Ending.DENIED, 402: Ending.DENIED, 404: Ending.NO_ACCESS, 413: Ending.TOO_LONG}


class Exchange(NamedTuple):
    """An earlier turn of a conversation: the model's reply, and what it was told in return."""

    said: str
    result: str

    def __str__(self) -> str:
        return f"# You wrote\n{self.said}\n\n# What came of it\n{self.result}"


def also_told(turns: tuple[Exchange, ...], text: str) -> tuple[Exchange, ...]:
    """The turns, with `text` after the last one's result."""
    *earlier, last = turns
    return *earlier, last._replace(result=last.result + text)


@dataclass(frozen=True)
class Request:
    """`impatient`: another model could take over, so one that crawls is not waited for."""

    model: str
    system: str
    prompt: str
    max_tokens: int
    schema: dict[str, Any] | None = None
    temperature: float = 0.2
    impatient: bool = False
    lead: str = ""  # see Prompt
    stage: str = ""
    turns: tuple[Exchange, ...] = ()  # after `prompt`
    cache: bool = False  # whether the provider is asked to keep all of it for the next turn
    effort: Effort | None = None

    @property
    def messages(self) -> list[dict[str, Any]]:
        """As chat APIs take them."""
        turns = (message for each in self.turns for message in (("assistant", each.said), ("user", each.result)))
        messages = (("system", self.system), ("user", self.prompt), *turns)
        return [{"role": role, "content": content} for role, content in messages]

    @property
    def headers(self) -> dict[str, str]:
        """They tell the reader of a gateway's log what each request was for."""
        return {"X-Loopdev-Stage": self.stage} if self.stage else {}


@dataclass(frozen=True)
class Reply:
    """`usage` is None when the provider's count cannot be trusted. For a failure, `text` says what happened.

    `usd` is the bill, where the reply shows it. Otherwise `usage` is counted at the dearest price that may apply.
    """

    ending: Ending
    text: str = ""
    usage: Usage | None = None
    not_before: float | None = None  # when the provider says to come back, in seconds since 1970
    usd: Decimal | None = None
    on_credits: bool = False  # a subscription's paid usage credits were spent on it


@dataclass(frozen=True)
class Terms:
    """How one account is billed for one model."""

    account: str = field(default="", repr=False)  # tells it from another, and may hold its key
    may_cache: bool = False  # whether a prompt may be billed as a cache write, though nobody asked for one
    markup: Decimal = Decimal(1)  # the most that is charged, as a multiple of the list price
    reasoning_room: int = 0  # tokens of output that it should get if the money allows
    max_output: int | None = None
    only_if_named: str = ""  # why it is no default, if it is none


class Backend(Protocol):
    def check(self, model: str) -> None:
        """Raise BadInput unless the model can be reached. Generates nothing."""

    def payer(self, model: str) -> str:
        """Who is billed, in words for the user."""

    def terms(self, model: str) -> Terms: ...

    def window(self, model: str) -> int | None:
        """Tokens of prompt and reply together, where that is small enough to matter."""

    def send(self, request: Request) -> Reply:
        """Make at most one billable request. A provider's failure is a Reply, not an exception."""


@runtime_checkable
class LocalBackend(Backend, Protocol):
    def able(self) -> list[str]:
        """The models that can write, the best first. Raises BadInput if there is none."""

    def address(self) -> tuple[str, int | None]: ...


@runtime_checkable
class SlowToLoad(Protocol):
    def load(self) -> None:
        """Import what its first request would wait for."""


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return (address := ip_address(host)).is_loopback or address.is_unspecified
    return host == "localhost"


def text_blocks(texts: Iterable[str], *, cache: bool) -> list[dict[str, Any]]:
    """Anthropic's content blocks. It caches up to the one that is marked, and finds an earlier mark by itself."""
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text} for text in texts]
    if cache:
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return blocks


def refusal(status: int, message: str, retry_after: str | None = None) -> Reply:
    """The meaning of an HTTP status that came before any of a reply."""
    if status in (504, 524):  # a gateway gave up waiting, and the model behind it may have gone on
        ending = Ending.BROKEN
    elif status in (408, 409, 429) or status >= 500:
        ending = Ending.BUSY
    else:
        ending = _BY_STATUS.get(status, Ending.REFUSED)
    return Reply(ending, message, not_before=_moment(retry_after) if retry_after else None)


def _moment(retry_after: str) -> float | None:
    """The header holds seconds, or a date."""
    with suppress(ValueError, OverflowError):
        return time.time() + float(retry_after) if 0 <= float(retry_after) < 1e8 else None
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp()
    return None
