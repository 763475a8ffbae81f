"""The command line. Each command parses, calls and prints; this file is the one error boundary."""

import atexit
import gc
import logging
import math
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

import typer

from loopdev import __version__, posix
from loopdev.cli import (
    ask,
    calibrate,
    check,
    clean,
    demo,
    doctor,
    follow,
    init,
    loop,
    merge,
    queue,
    replay,
    resume,
    run,
    runs,
    schema,
    score,
    setup,
    show,
    stats,
    understand,
    worker,
    write,
)
from loopdev.cli.display import live
from loopdev.cli.options import arguments
from loopdev.errors import BadInput, LoopdevError
from loopdev.scorer.stop import Outcome

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "ask": ask.ask,
    "follow": follow.follow,
    "write": write.write,
    "understand": understand.understand,
    "check": check.check,
    "score": score.score,
    "runs": runs.runs,
    "show": show.show,
    "stats": stats.stats,
    "resume": resume.resume,
    "replay": replay.replay,
    "merge": merge.merge,
    "clean": clean.clean,
    "doctor": doctor.doctor,
    "setup": setup.setup,
    "init": init.init,
    "demo": demo.demo,
    "calibrate": calibrate.calibrate,
    "schema": schema.schema,
}
GROUPS = {"loop": (loop.ABOUT, loop.COMMANDS), "queue": (queue.ABOUT, queue.COMMANDS)}
INTERNAL: dict[str, Callable[..., None]] = {"queue-take": worker.take, "queue-try-out": worker.merge_on_trial}


def _application(commands: Mapping[str, Callable[..., None]], about: str | None = None) -> typer.Typer:
    made = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, help=about, no_args_is_help=True)
    for name, command in commands.items():
        made.command(name)(command)
    return made


app = _application(COMMANDS)
for _name, _command in INTERNAL.items():
    app.command(_name, hidden=True)(_command)
for _name, (_about, _commands) in GROUPS.items():
    app.add_typer(_application(_commands, _about), name=_name)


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


class _Interrupt:
    """Any signal to stop ends the run in order. An impatient second one must not cut that short."""

    GRACE = 3  # seconds

    def __init__(self) -> None:
        self._last = -math.inf

    def __call__(self, number: int, frame: object) -> None:
        if time.monotonic() > self._last + self.GRACE:
            self._last = time.monotonic()
            raise KeyboardInterrupt


def _spare_the_collector() -> None:
    """Most objects are the libraries' own and never garbage, yet by default Python goes through them all often."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main(args: Sequence[str] | None = None) -> None:
    _spare_the_collector()
    live.begin()
    interrupt = _Interrupt()
    for name in posix.STOP_SIGNALS:
        if signal.getsignal(name) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(name, interrupt)
    try:
        arguments.complete_default()
        words = list(sys.argv[1:] if args is None else args)
        if not INTERNAL.keys() & words[:1]:
            words = arguments.normalized(words, [*COMMANDS, *GROUPS])
        app(words, prog_name="loopdev", obj=words)
    except LoopdevError as error:
        live.rest()
        logging.getLogger(__name__).error("loopdev: %s", error)
        sys.exit(2 if isinstance(error, BadInput) else Outcome.NOT_VERIFIED.exit_code)
    except OSError as error:
        live.rest()
        if not isinstance(error, BrokenPipeError):
            logging.getLogger(__name__).error("loopdev: %s. Is a disk full, or a folder read-only?", error)
        sys.exit(Outcome.NOT_VERIFIED.exit_code)
    finally:
        live.rest()
