#!/usr/bin/env python3
"""What loopdev itself costs: in a default run with an instant stand-in, in mapping a large tree, and in starting."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import interval
import psutil

from loopdev.editing.repomap import RepoMap
from loopdev.ledger.folder import RunFolder, listed
from loopdev.workspace.filters import Filters
from loopdev.workspace.git import Git
from loopdev.workspace.worktree import Worktree

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.support.standin import Reply, StandIn  # noqa: E402

RECORDED = ROOT / "tests/samples/recorded"
FEATURE = "Let a tab be split between a number of people, with an optional tip in percent."
LINES = 500_000
# The command line, with a clock on the checks: the gate's reports, and the test runs outside them.
TIMED = """
import atexit, sys, time
from pathlib import Path
from loopdev.cli import main
from loopdev.reviewers.gate import Gate
from loopdev.reviewers.tests.runner import Runner

spent, depth = 0, 0
def timed(method):
    def call(*args, **kwargs):
        global spent, depth
        start, depth = time.monotonic(), depth + 1
        try:
            return method(*args, **kwargs)
        finally:
            depth -= 1
            spent += 0 if depth else time.monotonic() - start
    return call
Gate.report, Runner.run = timed(Gate.report), timed(Runner.run)
atexit.register(lambda: Path(sys.argv[1]).write_text(str(spent)))
main(sys.argv[2:])
"""


def project(root: Path, files: dict[str, str]) -> Git:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    Git(root).start("The project")
    return Git(root)


def default_run() -> dict[str, float]:
    """Its own time is all but its checks, so the SDK's import and its child's start for each request are in it."""
    replies = [path.read_text() for path in sorted((RECORDED / "replies").iterdir())]
    with (
        tempfile.TemporaryDirectory() as home,
        StandIn(lambda request: Reply(replies[request.number], thinking=1000)) as server,
    ):
        root = project(Path(home, "tab"), json.loads((RECORDED / "project.json").read_text())).root
        env = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8", **server.env}
        env |= {"http_proxy": "http://127.0.0.1:1", "https_proxy": "http://127.0.0.1:1", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-c", TIMED, f"{home}/checks", "--budget", "2", FEATURE]
        start, peak = time.monotonic(), 0.0
        with subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None:
                peak = max(peak, megabytes(psutil.Process(run.pid)))
                time.sleep(0.05)
        seconds, checks = time.monotonic() - start, float(Path(home, "checks").read_text())
        if run.returncode:
            sys.exit(f"The recorded run exited {run.returncode}.")
        requests = sum(each.seconds for each in RunFolder.read(listed(root)[0]).ledger.settled.values())
    return {
        "run_seconds": seconds,
        "checks_seconds": checks,
        "own_seconds": seconds - checks,
        "own_seconds_in_requests": requests,
        "peak_mb": peak,
        "bill_usd": server.bill,
    }


def megabytes(process: psutil.Process) -> float:
    """With its children, but for the SDK's program and the project's tests."""
    with suppress(psutil.Error):
        command = " ".join(process.cmdline())
        if "claude_agent_sdk" not in command and "probe.py" not in command:
            return process.memory_info().rss / 1e6 + sum(map(megabytes, process.children()))
    return 0


def module(chance: random.Random, words: list[str]) -> str:
    """500 lines: five classes of nine methods, in words that are as unevenly common as real ones."""

    def name() -> str:
        return "_".join(words[int(len(words) ** chance.random()) - 1] for _ in range(2))

    def method() -> str:
        body = "".join(f"        {name()} = self.{name()}({name()}, {chance.randrange(999)})\n" for _ in range(8))
        return f'    def {name()}(self, {name()}):\n        """{name()} {name()} {name()}."""\n{body}\n'

    return "".join(f"class C{name()}:\n" + "".join(method() for _ in range(9)) for _ in range(5))


def mapping(lines: int, runs: int) -> list[dict[str, float]]:
    """What Locate does before its first request: the list of files, and the search of every definition."""
    chance, found = random.Random(0), []
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(20_000)]
    with tempfile.TemporaryDirectory() as name:
        git = project(Path(name, "big"), {f"p{n // 25}/m{n}.py": module(chance, words) for n in range(lines // 500)})
        repo = RepoMap(Worktree(git.root, git, Filters(git)))
        for run in range(runs):
            os.environ["XDG_CACHE_HOME"], times = f"{name}/cache{run}", {}
            for state in ("cold", "warm"):
                start = time.monotonic()
                assert repo.source_bytes() and repo.listing(20_000) and repo.ranked(" ".join(words[:400:40]), 40)
                times[f"map_{lines}_{state}_seconds"] = time.monotonic() - start
            found.append(times)
    return found


def starting() -> dict[str, float]:
    commands = {
        "score": ["-m", "loopdev", "score", str(ROOT / "loopdev/examples/reports/3-ready.json")],
        "loop_validate": ["-m", "loopdev", "loop", "validate"],
        "loop_list": ["-m", "loopdev", "loop", "list"],
        "import_pytest": ["-c", "import pytest"],
    }
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "loopdev/cli/files/loops", Path(folder, ".loopflow/loops"))
        for name, args in commands.items():
            start = time.monotonic()
            subprocess.run([sys.executable, *args], stdout=subprocess.DEVNULL, cwd=folder, check=True)
            times[name] = time.monotonic() - start
    against = {"score": "import_pytest", "loop_validate": "score", "loop_list": "score"}
    ratios = {f"{name}_ratio": times[name] / times[other] for name, other in against.items()}
    return {f"{name}_seconds": seconds for name, seconds in times.items()} | ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    series = (
        [default_run() for _ in range(args.runs)],
        [starting() for _ in range(args.runs * 4)],
        *(mapping(lines, args.runs) for lines in (LINES // 10, LINES)),
    )
    columns = {key: [row[key] for row in rows] for rows in series for key in rows[0]}
    result = {
        key: {"median": round(statistics.median(values), 3), "interval": interval.median(values)}
        for key, values in columns.items()
    }
    print(json.dumps(result) if args.json else "\n".join(f"{key}: {value}" for key, value in result.items()))


if __name__ == "__main__":
    main()
