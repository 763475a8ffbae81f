"""Telling whoever watches where a run stands. It travels with the `loopdev` logger's records, and shows nothing."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from decimal import Decimal

from loopdev.currency import dollars

log = logging.getLogger(__name__)

TRANSCRIPT = 15  # the level of prompts and replies, between DEBUG and INFO


@dataclass(frozen=True)
class Status:
    """In an update, None means unchanged."""

    stage: str | None = None
    model: str | None = None
    spent: Decimal | None = None
    cap: Decimal | None = None
    score: str | None = None  # with the gate's verdict

    def after(self, record: logging.LogRecord) -> "Status":
        news = getattr(record, "status", Status())
        return replace(self, **{f.name: value for f in fields(news) if (value := getattr(news, f.name)) is not None})

    def figures(self, seconds: float) -> str:
        """Elapsed time, spend against the cap, and the best score so far."""
        parts = [f"{int(seconds // 60)}:{int(seconds % 60):02}"]
        parts += [f"{dollars(self.spent or Decimal(0))} of {dollars(self.cap)}"] if self.cap is not None else []
        return "  ".join(parts + ([] if self.score is None else [f"score {self.score}"]))


def stage(text: str) -> None:
    tell(text, Status(stage=text, model=""))


def tell(text: str, status: Status) -> None:
    log.info("%s", text, extra={"status": status})


@contextmanager
def unseen() -> Iterator[None]:
    """For stages that are no part of a real run."""
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def transcript(title: str, text: str) -> None:
    log.log(TRANSCRIPT, "---- %s ----\n%s\n----", title, text)


class Lines(logging.Formatter):
    """For a log: once a run has begun, each line starts with the figures. It remembers what the records have said."""

    def __init__(self) -> None:
        super().__init__()
        self.status, self._began = Status(), time.monotonic()

    @property
    def figures(self) -> str:
        return self.status.figures(time.monotonic() - self._began)

    def format(self, record: logging.LogRecord) -> str:
        self.status = self.status.after(record)
        text = super().format(record)
        return text if self.status.cap is None else f"[{self.figures}] {text}"
