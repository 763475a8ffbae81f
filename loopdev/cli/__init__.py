"""The command line. Each command parses, calls and prints; this file is the one error boundary."""

import logging
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from loopdev import __version__, posix
from loopdev.cli import arguments, check, clean, demo, doctor, init, merge, run, runs, schema, score, setup, show, watch
from loopdev.errors import BadInput, LoopdevError
from loopdev.scorer.stop import Outcome

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "check": check.check,
    "score": score.score,
    "runs": runs.runs,
    "show": show.show,
    "merge": merge.merge,
    "clean": clean.clean,
    "doctor": doctor.doctor,
    "setup": setup.setup,
    "init": init.init,
    "demo": demo.demo,
    "schema": schema.schema,
}

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
for _name, _command in COMMANDS.items():
    app.command(_name, context_settings={"help_option_names": ["-h", "--help"]})(_command)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"loopdev {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Turn a sentence into a tested, reviewed branch, under a budget that holds.

    \b
    `run` is the default command:
      loopdev --budget 2.00 --score 90 "add a --json flag to the export command"
      loopdev run --help
      loopdev doctor
    """


def main(args: Sequence[str] | None = None) -> None:
    watch.begin()
    for name in posix.STOP_SIGNALS:
        if signal.getsignal(name) is signal.SIG_DFL:  # not under nohup
            signal.signal(name, signal.default_int_handler)  # so that the run ends in order, as on Ctrl-C
    try:
        words = arguments.normalized(list(sys.argv[1:] if args is None else args), COMMANDS)
        app(words, prog_name="loopdev", obj=words)
    except LoopdevError as error:
        watch.rest()
        logging.getLogger(__name__).error("loopdev: %s", error)
        sys.exit(2 if isinstance(error, BadInput) else Outcome.NOT_VERIFIED.exit_code)
    finally:
        watch.rest()
