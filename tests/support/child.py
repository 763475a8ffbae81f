"""loopdev as a process of its own, which can be signalled, or can kill itself at a line of its ledger."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil


def start(*args, crash=None, **options):
    """`crash` is a line's number and `before`, `torn` or `after`."""
    program = [__file__, *map(str, crash)] if crash else ["-m", "loopdev"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "stdin": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, *program, *map(str, args)], **{**pipes, **options})


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def quietly(look):
    """Processes come and go while they are looked at."""
    try:
        return look()
    except psutil.NoSuchProcess:
        return None


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def events(run_dir):
    return [json.loads(line) for line in Path(run_dir, "ledger.jsonl").read_bytes().split(b"\n")[:-1]]


if __name__ == "__main__":
    from loopdev.cli import main
    from loopdev.ledger.store import FileStore

    number, moment, append = int(sys.argv[1]), sys.argv[2], FileStore.append

    def fatal(store, line):
        if len(store.lines()) + 1 != number:
            return append(store, line)
        if moment == "after":
            append(store, line)
        elif moment == "torn":
            with store.path.open("ab") as file:
                file.write(line[: len(line) // 2])
        return os.kill(os.getpid(), signal.SIGKILL)

    FileStore.append = fatal
    main(sys.argv[3:])
