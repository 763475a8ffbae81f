"""What the router asks of a backend."""

from dataclasses import dataclass
from typing import Any, Protocol

from loopdev.ledger.events import Ending, Usage

TIMEOUT = 900  # seconds for one request
STALL = 180  # seconds without a byte from a cloud provider


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    prompt: str
    max_tokens: int
    schema: dict[str, Any] | None = None
    temperature: float = 0.2


@dataclass(frozen=True)
class Reply:
    """`usage` is None when the provider's count cannot be trusted. For a failure, `text` says what happened."""

    ending: Ending
    text: str = ""
    usage: Usage | None = None


class Backend(Protocol):
    may_cache: bool  # whether a prompt may be billed as a cache write

    def check(self, model: str) -> None:
        """Raise BadInput unless the model can be reached. Generates nothing."""

    def payer(self) -> str:
        """Who is billed, in words for the user."""

    def window(self, model: str) -> int | None:
        """Tokens of prompt and reply together, where that is small enough to matter."""

    def send(self, request: Request) -> Reply:
        """Make at most one billable request. A provider's failure is a Reply, not an exception."""


def refusal(status: int) -> Ending:
    """The meaning of an HTTP status that came before any of a reply."""
    return Ending.BUSY if status in (408, 409, 429) or status >= 500 else Ending.REFUSED
