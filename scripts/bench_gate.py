#!/usr/bin/env python3
"""How often `loopdev check` blocks changes that a project's maintainers merged.

Each CLONE needs its dependencies installed. It is switched to each of its last first-parent commits that
change one of --files, and back again. Advisories come from a loopback stand-in that knows of none.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


class NoAdvisories(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        queries = json.loads(self.rfile.read(int(self.headers["content-length"]))).get("queries")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"results": [{} for _ in queries]} if queries else {}).encode())

    def log_message(self, *_: Any) -> None:
        pass


def git(clone: Path, *args: str) -> str:
    return subprocess.run(["git", *args], cwd=clone, check=True, capture_output=True, text=True).stdout.strip()


def judged(clone: Path, commit: str, url: str, install: str) -> dict[str, Any]:
    git(clone, "checkout", "--quiet", "--detach", commit)
    git(clone, "clean", "--quiet", "--force", "-d")  # what a later commit generates and ignores is no part of this one
    subprocess.run(["sh", "-c", install], cwd=clone, stdout=sys.stderr, check=True)
    command = [sys.executable, "-I", "-m", "loopdev", "check", "--base", "HEAD^", "--json"]
    done = subprocess.run(
        command, cwd=clone, env={**os.environ, "LOOPDEV_OSV_URL": url}, capture_output=True, text=True
    )
    report = json.loads(done.stdout or "{}")
    return {
        "commit": f"{clone.name} {git(clone, 'log', '-1', '--format=%h %s')}",
        "exit": done.returncode,
        "reasons": report["score"]["reasons"] if report else [done.stderr],
        "errored": [each for each in report.get("checks", []) if each["state"] == "errored"],
        "not_passing": report["tests"]["not_passing"] if report else [],
        "blocking": [each for each in report.get("findings", []) if each["severity"] in ("CRITICAL", "HIGH")],
    }


def wilson(hits: int, total: int, z: float = 1.96) -> tuple[float, float]:
    centre, spread = hits + z * z / 2, z * math.sqrt(hits * (total - hits) / total + z * z / 4)
    return (centre - spread) / (total + z * z), (centre + spread) / (total + z * z)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", metavar="CLONE", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=30, help="for each project (default 30)")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many of the newest")
    parser.add_argument("--files", nargs="+", default=["*.py"], metavar="GLOB", help="default *.py")
    parser.add_argument("--install", default="true", metavar="COMMAND", help="run at each commit, before the check")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), NoAdvisories)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    results = []
    for clone in (path.resolve() for path in args.clones):
        if git(clone, "status", "--porcelain"):
            parser.error(f"{clone} has uncommitted work")
        start = git(clone, "branch", "--show-current") or git(clone, "rev-parse", "HEAD")
        commits = git(
            clone, "rev-list", "--first-parent", f"--skip={args.skip}", f"-{args.commits}", "HEAD", "--", *args.files
        )
        try:
            for commit in commits.split():
                results.append(judged(clone, commit, f"http://127.0.0.1:{server.server_port}/v1/query", args.install))
                print(json.dumps(results[-1]), file=sys.stderr)
        finally:
            git(clone, "checkout", "--quiet", start)
    blocks = [result for result in results if result["exit"]]
    low, high = wilson(len(blocks), len(results))
    if args.json:
        print(
            json.dumps(
                {"commits": len(results), "blocked": len(blocks), "interval": [low, high], "blocks": blocks}, indent=2
            )
        )
    else:
        print(f"{len(blocks)} of {len(results)} blocked (95% interval {low:.1%} to {high:.1%}).")


if __name__ == "__main__":
    main()
