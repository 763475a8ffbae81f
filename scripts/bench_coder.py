#!/usr/bin/env python3
"""loopdev beside Aider on HumanEval, with one real Ollama, one model, and the same time for each task.

Both get the task's function as a placeholder, the original tests, and one sentence. Whatever each leaves is scored
by HumanEval+'s tests, which neither has seen. Tokens are counted by a proxy in front of the Ollama.
Run nothing else meanwhile. Aider goes in an environment of its own, with pytest.
"""

import argparse
import gzip
import json
import os
import re
import socket
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import interval
import psutil

from loopdev.languages.project import Project
from loopdev.ledger.folder import RunFolder, listed
from loopdev.router import local_model, local_server
from loopdev.settings import Settings
from loopdev.workspace import process
from loopdev.workspace.git import Git

FILE, TESTS = "solution.py", "test_solution.py"
WINDOW = 8192
NOWHERE = "http://127.0.0.1:1"


@dataclass(frozen=True)
class Result:
    """`samples` has, for loopdev, the kind of each request and its seconds. If `visible`, the last one solved it."""

    task: int
    visible: bool
    hidden: bool
    seconds: float
    tokens: int
    requests: int
    samples: list[tuple[str, float]]


class Counting(ThreadingHTTPServer):
    """A request that is cut off counts what it had written, and its prompt at the mean bytes a token of the others."""

    daemon_threads = True

    def __init__(self, host: str) -> None:
        super().__init__(("127.0.0.1", 0), Forward)
        self.host, self.url = host, f"http://127.0.0.1:{self.server_port}"
        self.calls: list[list[int]] = []  # the prompt's bytes, its tokens, and the reply's
        self.sockets: list[socket.socket] = []
        self.first = 0  # the task's first call. Calls are seeded from it, so that two runs of a task start alike

    def quieten(self) -> None:
        """Hang up on what was cut off, and wait for the model to stop, so that it takes no time from the next task."""
        while self.sockets:
            with suppress(OSError):
                self.sockets.pop().shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + 60
        while psutil.cpu_percent(0.3) > 40 and time.monotonic() < deadline:
            pass

    def tokens(self, first: int) -> int:
        known = [call for call in self.calls if call[1]] or [[3, 1]]
        rate = sum(call[1] for call in known) / sum(call[0] for call in known)
        return round(sum((read or size * rate) + written for size, read, written in self.calls[first:]))


class Forward(BaseHTTPRequestHandler):
    server: Counting

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        call = [len(body), 0, 0]
        if self.path in ("/api/chat", "/api/generate"):
            asked, seed = json.loads(body), len(self.server.calls) - self.server.first + 1
            body = json.dumps({**asked, "options": {**asked.get("options", {}), "seed": seed}}).encode()
            self.server.calls.append(call)
        with suppress(OSError, HTTPException), closing(HTTPConnection(self.server.host)) as upstream:
            upstream.request(self.command, self.path, body)
            self.server.sockets.append(upstream.sock)
            response = upstream.getresponse()
            self.send_response(response.status)
            self.send_header("content-type", response.headers.get("content-type", "application/json"))
            self.end_headers()
            for line in response:
                chunk = json.loads(line) if line.startswith(b"{") else {}
                call[1:] = chunk.get("prompt_eval_count", 0), chunk.get("eval_count", call[2] + 1)
                self.wfile.write(line)

    do_GET = do_POST


def read(path: Path) -> dict[int, dict[str, str]]:
    with gzip.open(path) as file:
        return {int(task["task_id"].partition("/")[2]): task for task in map(json.loads, file)}


def as_pytest(task: dict[str, str], tests: str) -> str:
    """The tests may use any name of the module."""
    names = ", ".join(sorted(set(re.findall(r"(?m)^def (\w+)", task["prompt"]))))
    checks = re.sub(r"(?ms)^METADATA = \{.*?\}\n", "", tests).strip()
    return f"from solution import {names}\n\n\n{checks}\n\n\ndef test_it():\n    check({task['entry_point']})\n"


def passes(root: Path, code: str, tests: str) -> bool:
    """In loopdev's sandbox, since a model wrote the code."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / FILE).write_text(code)
        (folder / "judge.py").write_text(f"{tests}\ntest_it()\nprint('every test passed')\n")
        project = Project.find(Git(root), Settings(python=sys.executable), "HEAD", root)
        return b"every test passed" in project.run([sys.executable, "judge.py"], folder, folder, timeout=60).stdout


def attempt(
    tool: str, number: int, task: dict[str, str], hidden: str, proxy: Counting, args: argparse.Namespace
) -> Result:
    request = f"Implement the function {task['entry_point']} in {FILE}, as its docstring says."
    with tempfile.TemporaryDirectory() as name:
        root, home = Path(name, "project").resolve(), Path(name)
        root.mkdir()
        (root / FILE).write_text(f"{task['prompt'].strip()}\n    raise NotImplementedError\n")
        (root / TESTS).write_text(as_pytest(task, task["test"]))
        Git(root).start("The task")
        env = {"PATH": os.environ["PATH"], "HOME": name, "LANG": "C.UTF-8", "no_proxy": "127.0.0.1"}
        env |= {"http_proxy": NOWHERE, "https_proxy": NOWHERE, "OLLAMA_HOST": proxy.url, "OLLAMA_API_BASE": proxy.url}
        env |= {"LOOPDEV_OLLAMA_WINDOW": str(WINDOW), **({"LOOPDEV_CODER_TURNS": "0"} if tool == "single" else {})}
        command = aider(args.aider, args.tag, request, home) if tool == "aider" else loopdev(args.tag, request)
        proxy.first = first = len(proxy.calls)
        start = time.monotonic()
        done = process.run(command, root, timeout=args.seconds, env=env | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"})
        seconds = round(time.monotonic() - start, 1)
        proxy.quieten()
        if len(proxy.calls) == first:
            sys.exit(f"{tool} asked the model nothing:\n{done.tail}")
        code, samples = (root / FILE).read_text(), []
        if tool != "aider":
            ledger = RunFolder.read(listed(root)[0]).ledger
            branch = Git(root).text("for-each-ref", "--format=%(refname)", "refs/heads/feat") or "HEAD"
            code = Git(root).text("show", f"{branch}:{FILE}")
            for key, each in ledger.settled.items():
                samples.append((kind_of(key, ledger.reserved[key].prompt, each.text), each.seconds))
        results = [passes(root, code, as_pytest(task, tests)) for tests in (task["test"], hidden)]
    return Result(number, results[0], results[1], seconds, proxy.tokens(first), len(proxy.calls) - first, samples)


def kind_of(key: str, prompt: str, reply: str) -> str:
    if key.startswith("act/"):
        return "turn_with_tools" if re.search(r"<(?:read|search|list|run|write|edit)\b", reply) else "plain_turn"
    if "/repair" in key:
        return "repair" if "What is wrong" in prompt else "fresh"
    return "first"


def load(host: str, tag: str) -> None:
    body = {"model": tag, "prompt": "Hi", "stream": False, "options": {"num_ctx": WINDOW, "num_predict": 1}}
    httpx.post(f"http://{host}/api/generate", json=body, timeout=900).raise_for_status()


def loopdev(tag: str, request: str) -> list[str]:
    flags = ["--budget", "0", "--effort", "minimal", "--model", f"code=ollama/{tag}", "--tests", TESTS, "--files", FILE]
    return [sys.executable, "-m", "loopdev", *flags, request]


def aider(program: Path, tag: str, request: str, home: Path) -> list[str]:
    """With a steady window, or the model would be loaded again for each request, and with no look at the network."""
    name = f"ollama_chat/{tag}"
    facts = {"max_input_tokens": WINDOW, "max_output_tokens": WINDOW, "litellm_provider": "ollama_chat", "mode": "chat"}
    (home / ".aider.model.settings.yml").write_text(json.dumps([{"name": name, "extra_params": {"num_ctx": WINDOW}}]))
    (home / ".aider.model.metadata.json").write_text(json.dumps({name: facts}))
    quiet = ("auto-commits", "gitignore", "check-update", "show-model-warnings", "show-release-notes", "analytics")
    return [
        *(str(program), "--model", name, "--edit-format", "whole", "--yes-always", "--map-tokens", "0"),
        *("--auto-test", "--test-cmd", f"{program.with_name('python')} -B -m pytest -q --tb=short"),
        *(f"--no-{each}" for each in (*quiet, "pretty", "detect-urls", "suggest-shell-commands")),
        *("--read", TESTS, "--message", request, FILE),
    ]


def figures(results: list[Result]) -> dict[str, object]:
    """Seconds and tokens per solved task are those of all tasks, solved or not."""
    solved = [float(each.hidden) for each in results]
    found: dict[str, object] = {"solved": int(sum(solved)), "solve_rate_interval": interval.mean(solved)}
    found["passed_visible_and_failed_hidden"] = [each.task for each in results if each.visible and not each.hidden]
    for key in ("seconds", "tokens"):
        spent = [getattr(each, key) for each in results]
        found[f"{key}_per_solved"] = round(sum(spent) / sum(solved)) if any(solved) else None
        found[f"{key}_per_solved_interval"] = interval.ratio(spent, solved)
    for kind in sorted({kind for each in results for kind, _ in each.samples}):
        seconds = [spent for each in results for own, spent in each.samples if own == kind]
        wins = sum(each.visible and each.samples[-1][0] == kind for each in results if each.samples)
        found[f"{kind}_requests"] = {"made": len(seconds), "passed_visible": wins, "seconds": round(sum(seconds))}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", metavar="HumanEval.jsonl.gz", type=Path, help="from the human-eval package")
    parser.add_argument("plus", metavar="HumanEvalPlus-OriginFmt.jsonl.gz", type=Path)
    parser.add_argument("--aider", type=Path, help="its program. Without it, loopdev runs alone")
    parser.add_argument("--tasks", type=int, nargs="+", default=range(0, 70, 3))
    parser.add_argument("--seconds", type=float, default=120, help="for each task")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    args.aider = args.aider and args.aider.absolute()
    original, plus = read(args.original), read(args.plus)
    results: dict[str, list[Result]] = {tool: [] for tool in ("loopdev", "aider")[: 2 if args.aider else 1]}
    with local_server.private_server() as host, Counting(host) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        args.tag = local_model.import_model(local_model.DEFAULT, host)
        load(host, args.tag)
        for tool, done in results.items():  # not in turns, which would empty the model's cache of each one's prefix
            for number in args.tasks:
                done.append(attempt(tool, number, original[number], plus[number]["test"], proxy, args))
                print(tool, json.dumps(asdict(done[-1])), file=sys.stderr)
    result: dict[str, object] = {"tasks": len(args.tasks), "seconds_per_task": args.seconds}
    result |= {tool: figures(done) for tool, done in results.items()}
    if args.aider:
        ours, theirs = ([float(each.hidden) for each in done] for done in results.values())
        result["solved_ratio"] = round(sum(ours) / sum(theirs), 2) if any(theirs) else None
        result["solved_ratio_interval"] = interval.ratio(ours, theirs)
    print(json.dumps(result) if args.json else "\n".join(f"{key}: {value}" for key, value in result.items()))


if __name__ == "__main__":
    main()
