"""--detach: the same command again, as a process that outlives this one and its shell."""

import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import psutil
import typer

from loopdev import posix
from loopdev.cli.display import output
from loopdev.ledger import folder as folders
from loopdev.ledger.folder import LEDGER, RunFolder

CONSOLE = "console.log"


def start_run(args: Sequence[str], home: Path, run_dir: Path | None, *, as_json: bool) -> NoReturn:
    path = run_dir.absolute() if run_dir else home / folders.RUNS / folders.new_id()
    new = not path.exists()
    folders.make(path)
    if not run_dir:
        at = args.index("--detach")
        args = [*args[:at], "--run-dir", str(path), *args[at:]]
    start(args, path, as_json=as_json, discard=new)


def start(args: Sequence[str], path: Path, *, as_json: bool, discard: bool = False) -> NoReturn:
    """Stays until the ledger has grown, so that a refusal is still seen, and exits 2. `discard` then removes `path`."""
    ledger, console = path / LEDGER, path / CONSOLE
    size = _size(ledger)
    command = [sys.executable, "-P", "-m", "loopdev", *(arg for arg in args if arg not in ("--detach", "--json"))]
    with console.open("ab") as out, console.open(encoding="utf-8", errors="replace") as printed:
        printed.read()
        pid = posix.detach(command, Path.cwd(), out)
        while True:
            alive = _is_alive(pid)
            print(printed.read(), end="", file=sys.stderr, flush=True)
            if _size(ledger) > size:
                break
            if not alive:
                if discard:
                    shutil.rmtree(path)
                raise typer.Exit(2)
            time.sleep(0.1)
    folder = RunFolder.read(path)
    follow = shlex.join(["loopdev", "show", "--wait", folder.name])
    if as_json:
        output.print_json({**folder.summary().to_json(str(path)), "running": True, "pid": pid, "next_command": follow})
    else:
        output.say(f"The run goes on in the background, and writes to {console}")
        output.say(f"Stop    kill {pid}\nNext    {follow}")
    raise typer.Exit


def _size(ledger: Path) -> int:
    """Of its whole lines."""
    return ledger.read_bytes().rfind(b"\n") if ledger.exists() else -1


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
