#!/usr/bin/env python3
"""The time and memory that it takes to open a report of 100,000 findings and a ledger of 10,000 events.

Each is opened by the whole command, start-up included, and so is one of a tenth of the size.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

SAMPLE = Path(__file__).parents[1] / "tests/samples/format-2/ledger.jsonl"


def report(folder: Path, findings: int) -> list[str]:
    some = (
        {"source": "review", "axis": axis, "severity": severity, "path": f"src/m{n % 500}.py", "line": n}
        | {"summary": f"finding {n}: " + "the value is not checked before it is used. " * 3}
        for n, axis, severity in zip(range(findings), cycle(["style", "security", "tests"]), cycle(["LOW", "MEDIUM"]))
    )
    (folder / "report.json").write_text(json.dumps({"tests": {"passed": 1}, "findings": list(some)}))
    return ["score", "report.json", "--json"]


def ledger(folder: Path, events: int) -> list[str]:
    """A real run's events over and over under new keys, with every prompt at 20 KB and every reply at 4 KB."""
    first, *middle, last = map(json.loads, SAMPLE.read_text().splitlines())
    with (folder / "ledger.jsonl").open("w") as file:
        print(json.dumps(first), file=file)
        for n in range(events - 2):
            event, turn = dict(middle[n % len(middle)]), n // len(middle)
            event |= {"key": f"{turn}/{event['key']}"} if turn and "key" in event else {}
            event |= {"number": event["number"] + 10 * turn} if "number" in event else {}
            event |= {
                name: (event[name] * size)[:size] if event[name] else ""
                for name, size in (("prompt", 20_000), ("text", 4000))
                if name in event
            }
            print(json.dumps(event), file=file)
        print(json.dumps(last), file=file)
    return ["show", ".", "--json"]


def measure(make: Callable[[Path, int], list[str]], size: int, runs: int) -> dict[str, float]:
    seconds, megabytes = [], []
    with tempfile.TemporaryDirectory() as name:
        command = [sys.executable, "-m", "loopdev", *make(Path(name), size)]
        for _ in range(runs):
            start = time.monotonic()
            with subprocess.Popen(command, cwd=name, stdout=subprocess.PIPE) as child:
                assert child.stdout and json.load(child.stdout)["outcome"]
                megabytes.append(os.wait4(child.pid, 0)[2].ru_maxrss / 1000)
            seconds.append(time.monotonic() - start)
        stored = sum(file.stat().st_size for file in Path(name).iterdir()) / 1e6
    figures = {"seconds": statistics.median(seconds), "fastest": min(seconds), "slowest": max(seconds)}
    return {key: round(value, 2) for key, value in {**figures, "peak_mb": max(megabytes), "file_mb": stored}.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    result, met = dict[str, object](), True
    for make, size in ((report, 100_000), (ledger, 10_000)):
        tenth, whole = (measure(make, each, args.runs) for each in (size // 10, size))
        growth = {f"times_{key}": round(whole[key] / tenth[key], 1) for key in ("seconds", "peak_mb")}
        result |= {f"{make.__name__} of {size // 10}": tenth, f"{make.__name__} of {size}": whole | growth}
        met &= whole["seconds"] < 3 and whole["peak_mb"] < 500 and max(growth.values()) <= 12
    print(json.dumps({**result, "met": met}) if args.json else "\n".join(f"{k}: {v}" for k, v in result.items()))
    sys.exit(not met)


if __name__ == "__main__":
    main()
