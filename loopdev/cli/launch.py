"""How every command that starts a run hands it to the lifecycle."""

from pathlib import Path
from typing import NoReturn

from loopdev.cli.display import ending
from loopdev.cli.display.dry_run import show
from loopdev.engine import lifecycle
from loopdev.engine.kind import JobKind


def launch(
    kind: JobKind, run_dir: Path | None = None, *, as_json: bool, dry_run: bool = False, where: Path | None = None
) -> NoReturn:
    if dry_run:
        show(lifecycle.dry_run(kind), as_json=as_json)
    ending.end_run(lifecycle.start(kind, run_dir), as_json=as_json, where=where)
