"""Progress goes to stderr, and the result to stdout."""

import json
import logging
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from loopdev.errors import BadInput
from loopdev.money import dollars
from loopdev.scorer.report import Report
from loopdev.scorer.stop import Outcome

if TYPE_CHECKING:
    from loopdev.ledger.folder import RunFolder

MAX_LISTED = 15


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed pipe or terminal is no reason to lose a run
            typer.echo(_harmless(record.getMessage()), err=True)


def show_progress() -> None:
    logger = logging.getLogger("loopdev")
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    logger.handlers = [_Progress(logging.INFO)]


def say(text: str = "") -> None:
    typer.echo(_harmless(text))


def headline(outcome: Outcome, text: str) -> None:
    colour = {0: "green", 1: "red"}.get(outcome.exit_code, "yellow")
    typer.echo(
        f"{typer.style(outcome, fg=colour, bold=True)}: {_harmless(text)}",
        color=False if os.environ.get("NO_COLOR") else None,
    )


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2) + "\n")


def write_json(path: Path, value: object) -> None:
    try:
        path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def list_problems(report: Report, *, details: bool = False) -> None:
    lines = [
        f"not passing: {f.id}" + (f"\n      {_last_words(f.detail)}" if details and f.detail else "")
        for f in report.tests.failures
    ]
    for group in (
        lines,
        list(map(str, report.findings)),
        [f"flaky, not counted: {name}" for name in report.tests.flaky],
    ):
        for line in group[:MAX_LISTED]:
            say(f"  {line}")
        if len(group) > MAX_LISTED:
            say(f"  and {len(group) - MAX_LISTED} more")


def end_run(folder: "RunFolder", *, as_json: bool, where: Path | None = None) -> NoReturn:
    """`where` is the project's folder, if the user is not in it."""
    run = folder.render()
    ended, best = run.ended, run.best
    assert ended is not None
    if as_json:
        print_json(run.to_json(str(folder.path)))
        raise typer.Exit(ended.outcome.exit_code)
    say()
    headline(ended.outcome, ended.reason)
    if best:
        for mark in best.scorecard:
            box = "[x]" if mark.state == "met" else "[ ]"
            say(f"  {box} {mark.criterion.id} {mark.criterion.text} ({mark.state}: {mark.basis})")
        for change in best.test_changes:
            say(f"  changed test {change.id}: {change.reason}")
        list_problems(best.report)
        which = f"iteration {best.number} of {len(run.iterations)}"
        say(f"Score   {best.score.aggregate:g} (needs {best.score.min_score:g}), {which}")
    say(f"Spent   {dollars(run.spent)} of {dollars(run.started.budget_usd)}")
    if ended.branch:
        say(f"Branch  {ended.branch}")
    say(f"Report  {folder.path / 'FINAL_REPORT.md'}")
    for note in ended.notes:
        say(f"Note    {note}")
    say(f"Next    {f'cd {shlex.quote(str(where))} && ' if where else ''}{ended.next_command}")
    raise typer.Exit(ended.outcome.exit_code)


def _last_words(detail: str) -> str:
    lines = detail.strip().splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return " ".join([*lines[:1], *errors[:1]] if lines[0].startswith(("It ", "The run")) else errors[:1] or lines[:1])[
        :300
    ]


def _harmless(text: str) -> str:
    """A model's or a test's words must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)
