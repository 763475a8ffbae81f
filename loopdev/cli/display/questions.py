"""The person at the terminal."""

import typer

from loopdev import posix
from loopdev.cli.display import live
from loopdev.engine.person import Person

PATIENCE = 300  # seconds, after which a run that was left alone goes on


class Terminal(Person):
    """With `waits`, the questions are what the person came for."""

    def __init__(self, *, questions: bool, waits: bool = False) -> None:
        self.questions, self.waits = questions, waits

    def answer(self, question: str, assumption: str) -> str | None:
        if not (self.questions and posix.in_front()):
            return None
        limit = "" if self.waits else f", or {PATIENCE // 60} minutes of silence"
        with live.aside():
            typer.echo(live.harmless(f"\n{question}\nWith Enter alone{limit}: {assumption or 'it goes on'}"), err=True)
            typer.echo("> ", err=True, nl=False)
            self.questions = self.waits or posix.typed_within(PATIENCE)
            return typed() if self.questions else None

    def approve(self, shown: str) -> str | None:
        with live.aside():
            typer.echo(live.harmless(f"\n{shown}"), err=True)
            while True:
                typer.echo("Go on? Type y, n to stop for now, or what should change: ", err=True, nl=False)
                if (said := typed()) is None or said.lower() in ("n", "no"):
                    return None
                if said:
                    return "" if said.lower() in ("y", "yes") else said


def typed() -> str | None:
    """None at the end of the input."""
    try:
        return input().strip()
    except (EOFError, OSError, UnicodeError):
        typer.echo(err=True)
        return None


def agrees(question: str) -> bool:
    typer.echo(f"{question} [y/N] ", err=True, nl=False)
    return (typed() or "").lower() in ("y", "yes")
