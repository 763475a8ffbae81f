#!/usr/bin/env python3
"""How often `loopdev demo` ends ready, with a real model writing the code. Other arguments go to the demo."""

import argparse
import json
import subprocess
import sys
import tempfile
import time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    args, rest = parser.parse_known_args()
    runs = []
    for _ in range(args.runs):
        with tempfile.TemporaryDirectory() as folder:
            start = time.monotonic()
            command = [sys.executable, "-m", "loopdev", "demo", "--json", "--dir", folder, *rest]
            result = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
            requests = sum(each["requests"] for each in result["spending"])
            runs.append(
                {"outcome": result["outcome"], "requests": requests, "seconds": round(time.monotonic() - start)}
            )
    ready = sum(run["outcome"] == "ready" for run in runs)
    print(json.dumps({"ready": ready, "runs": runs}) if args.json else f"{ready} of {len(runs)} ready: {runs}")


if __name__ == "__main__":
    main()
