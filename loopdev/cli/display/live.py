"""Progress on stderr: a live line on a terminal, and plain lines anywhere else."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from loopdev import leaks, progress
from loopdev.progress import Status

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


class _Plain(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines = progress.Lines()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed pipe or terminal is no reason to lose a run
            self.show(record)

    def show(self, record: logging.LogRecord) -> None:
        print(harmless(leaks.without_known(self.lines.format(record))), file=sys.stderr, flush=True)

    def rest(self) -> None:
        self.lines.status = Status()


class _Brief(_Plain):
    """Only stages, scores and warnings."""

    def show(self, record: logging.LogRecord) -> None:
        news = getattr(record, "status", Status())
        if record.levelno >= logging.WARNING or news.stage or news.score is not None:
            super().show(record)
        else:
            self.lines.status = self.lines.status.after(record)


class _Live(_Plain):
    live: "Live | None" = None

    def show(self, record: logging.LogRecord) -> None:
        self.lines.status = self.lines.status.after(record)
        if self.lines.status.stage and not self.live:
            self.live = self._start()
        if getattr(record, "status", Status()).model:
            return  # the live line says who is being asked
        text = harmless(leaks.without_known(record.getMessage()))
        if self.live:
            self.live.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            print(text, file=sys.stderr, flush=True)

    def rest(self) -> None:
        live, self.live = self.live, None
        super().rest()
        if live:
            with suppress(OSError):
                live.stop()

    def _start(self) -> "Live":
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        spinner = Spinner("line")

        def line() -> "RenderableType":
            status, row = self.lines.status, Table.grid(padding=(0, 2))
            model = harmless(status.model or "").removeprefix("claude/")
            fixed = f"{model}  {self.lines.figures}".strip()
            stage = Text(harmless(status.stage or "").replace("\n", " "), style="bold")
            stage.truncate(max(8, console.width - len(fixed) - 7), overflow="ellipsis")
            row.add_row(spinner, stage, Text(fixed, style="cyan", no_wrap=True))
            return row

        console = Console(stderr=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
        live = Live(get_renderable=line, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
        live.start()
        return live


def begin() -> None:
    logger = logging.getLogger("loopdev")
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    logger.handlers = [_Live() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else _Plain()]


def briefly() -> None:
    """For one of several runs that share a screen."""
    logging.getLogger("loopdev").handlers = [_Brief()]


def verbose(wanted: bool) -> bool:
    for handler in logging.getLogger("loopdev").handlers if wanted else ():
        handler.setLevel(progress.TRANSCRIPT)
    return wanted


def rest() -> None:
    """Give the terminal back, before a result or a question."""
    for handler in logging.getLogger("loopdev").handlers:
        if isinstance(handler, _Plain):
            handler.rest()


@contextmanager
def aside() -> Iterator[None]:
    """For a question in the middle of a run, whose figures then go on."""
    held = {each: each.lines.status for each in logging.getLogger("loopdev").handlers if isinstance(each, _Plain)}
    rest()
    yield
    for handler, status in held.items():
        handler.lines.status = status


def harmless(text: str) -> str:
    """A model's or a test's words must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)
