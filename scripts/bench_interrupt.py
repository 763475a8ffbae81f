#!/usr/bin/env python3
"""How long loopdev takes to end after Ctrl-C, and its children after SIGKILL, at random moments of a whole run.

It runs the crash test's project against the stand-in, with a new home and a dummy key.
"""

import argparse
import importlib
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
child, long_run, repo, standin = (
    importlib.import_module(f"tests.support.{name}") for name in ("child", "long_run", "repo", "standin")
)


def once(how: signal.Signals, delay: float) -> float | None:
    """None if the run had ended by then."""
    script = long_run.script()

    def slowly(request: object) -> object:
        time.sleep(0.5)
        return script(request)

    with tempfile.TemporaryDirectory() as home, standin.StandIn(slowly) as server:
        root = repo.Repo.create(Path(home, "shop"), long_run.PROJECT).root
        env = {"PATH": os.environ["PATH"], "HOME": home, **server.env}
        env |= {"https_proxy": "http://127.0.0.1:1", "no_proxy": "127.0.0.1"}
        run = child.start("--budget", 2, "add a discount", cwd=root, env=env, stderr=subprocess.DEVNULL)
        child.until(lambda: server.requests)
        time.sleep(delay)
        family = []
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(run.pid).children(recursive=True)
        start = time.monotonic()
        run.send_signal(how)
        printed = run.communicate()[0]
        child.until(lambda: not child.alive(family))
        seconds = time.monotonic() - start
    if "ready: " in printed:
        return None
    assert how == signal.SIGKILL or (run.returncode == 130 and "loopdev resume" in printed), printed
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--json", action="store_true")
    args, chance, result = parser.parse_args(), random.Random(0), {}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    for how in (signal.SIGINT, signal.SIGKILL):
        times = [seconds for _ in range(args.runs) if (seconds := once(how, chance.uniform(0, 15))) is not None]
        result[how.name] = {
            "runs": len(times),
            "median": round(statistics.median(times), 2),
            "slowest": round(max(times), 2),
        }
    print(json.dumps(result) if args.json else "\n".join(f"{key}: {value}" for key, value in result.items()))


if __name__ == "__main__":
    main()
