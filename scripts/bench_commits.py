#!/usr/bin/env python3
"""loopdev beside mini-swe-agent on real commits. Each gets only the message, and the commit's own tests score it.

    bench_commits.py WORK pick SET PROJECT...      choose commits, and add them to bench_commits.json
    bench_commits.py WORK prepare SET SYSTEM       make a checkout and an environment for each run
    bench_commits.py WORK run SET SYSTEM           run them all, while prompt_relay.py WORK/relay has them answered
    bench_commits.py WORK report SET

WORK/clones/PROJECT is a clone of each project. Only `pick` and `prepare` need a package index.

A project that is not a library tested by pytest also needs WORK/clones/PROJECT.json, with its own shell commands to
`install` its dependencies, `test` it and run its other `checks`, and any `flags` that its tests need from loopdev.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import interval
import prompt_relay

from loopdev.languages.python.environment import managers
from tests.support.billing import cost
from tests.support.standin import StandIn

TASKS = Path(__file__).with_suffix(".json")
SYSTEMS = ("loopdev", "mini")
THINKING = 1000  # tokens a reply, on the second bill
LEAST_WORDS = 12  # in a message, since a shorter one is rarely a request that anybody could carry out
MOST_LINES, MOST_FILES = 400, 10
TEST_PACKAGES = ("pytest", "pytest-cov", "freezegun", "pytest-codspeed", "pytz", "simplejson", "pyyaml", "cryptography")
EXTRA_PACKAGES = (
    "click",
    "ipython",
    "tornado",
    "typeguard",
    "tzdata",
    "trio",
    "hypothesis",
    "linkify-it-py",
    "dateparser",
    "pytest-mock",
    "pytest-regressions",
    "pytest-socket",
    "pytest-timeout",
    "pytest-xdist",
    "asgiref",
    "babel",
    "email-validator",
    "ephemeral-port-reserve",
    "python-dotenv",
    "pretend",
    "psutil",
    "sybil",
    "time-machine",
    "watchdog",
)
NOWHERE = "http://127.0.0.1:1"


@dataclass(frozen=True)
class Task:
    project: str
    commit: str
    large: bool  # over three files or 80 lines

    @property
    def name(self) -> str:
        return f"{self.project}@{self.commit}"


def git(folder: Path, *args: str) -> str:
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True).stdout


def is_test(path: str) -> bool:
    return path.startswith(("tests/", "test/")) or path.endswith(("_test.go", "/tests.py"))


def own_commands(clone: Path) -> dict[str, Any]:
    return json.loads(file.read_text()) if (file := clone.with_name(f"{clone.name}.json")).exists() else {}


def succeeds(command: str, folder: Path) -> bool:
    return not subprocess.run(["sh", "-c", command], cwd=folder, stdout=sys.stderr, check=False).returncode


def message(clone: Path, commit: str) -> str:
    return re.sub(r"(?im)^[\w-]+-by: .*$|^-{3,}$", "", git(clone, "log", "-1", "--format=%B", commit)).strip()


def export(clone: Path, commit: str, folder: Path, *paths: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", commit, *paths], cwd=clone)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def check_out(clone: Path, commit: str, folder: Path) -> None:
    """The commit's parent, with no history, and installed in a .venv as a contributor would have it."""
    shutil.rmtree(folder, ignore_errors=True)
    export(clone, f"{commit}^", folder)
    for args in (("init", "-qb", "main"), ("add", "-f", "."), ("commit", "-qm", "The project")):
        git(folder, *args)
    if own := own_commands(clone):
        subprocess.run(["sh", "-c", own["install"]], cwd=folder, check=True)
        return
    uv, env = str(Path(sys.executable).with_name("uv")), {**os.environ, "SETUPTOOLS_SCM_PRETEND_VERSION": "1.0"}
    subprocess.run([uv, "venv", "-q", "--python", sys.executable], cwd=folder, check=True)
    pip = [uv, "pip", "install", "-q", "--python", ".venv/bin/python"]
    install = [*pip, "-e", ".", *TEST_PACKAGES, *EXTRA_PACKAGES]
    if any("pytest-asyncio" in file.read_text() for file in folder.glob("pyproject.toml")):
        install.append("pytest-asyncio")  # its warning stops pytest in any other project that makes warnings errors
    subprocess.run(install, cwd=folder, check=True, env=env)
    # An old commit's own list may no longer install.
    subprocess.run([*pip, *managers.requirements(folder)], cwd=folder, check=False, env=env)


def passing(clone: Path, commit: str, folder: Path) -> set[str]:
    """Of the tests in the files that the commit changed, as the commit has them."""
    changed = git(clone, "diff", "--name-only", "--diff-filter=d", f"{commit}^", commit).split()
    if own := own_commands(clone):
        export(clone, commit, folder, *filter(is_test, changed))
        return {"the suite"} if succeeds(own["test"], folder) else set()
    export(clone, commit, folder, *{path.partition("/")[0] for path in filter(is_test, changed)})
    modules = [path for path in changed if is_test(path) and re.search(r"/test_\w+\.py$", path)]
    (report := folder / ".venv/report.xml").unlink(missing_ok=True)
    command = [".venv/bin/python", "-m", "pytest", "-q", "--continue-on-collection-errors", f"--junitxml={report}"]
    env = {"PATH": f"{folder}/.venv/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
    env["PYTHONHASHSEED"] = "0"  # a test's id can follow the order of a set
    subprocess.run(["timeout", "300", *command, *modules], cwd=folder, capture_output=True, env=env, check=False)
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    red = ("failure", "error", "skipped")
    return {f"{c.get('classname')}::{c.get('name')}" for c in cases if all(c.find(tag) is None for tag in red)}


def pick(work: Path, project: str, small: int, large: int) -> Iterator[Task]:
    """The newest commits that change source and tests, say what they do, and make a failing test pass."""
    clone, wanted = work / "clones" / project, {False: small, True: large}
    for commit in git(clone, "log", "--no-merges", "--format=%h", "--abbrev=8", "-400").split():
        rows = [
            row.split("\t") for row in git(clone, "show", "--numstat", "--no-renames", "--format=", commit).splitlines()
        ]
        lines = sum(int(count) for row in rows for count in row[:2] if count.isdigit())
        is_large, python = len(rows) > 3 or lines > 80, [row[2] for row in rows if row[2].endswith(".py")]
        if (
            not wanted[is_large]
            or lines > MOST_LINES
            or len(rows) > MOST_FILES
            or len(re.findall(r"[A-Za-z]{2,}", re.sub(r"https?://\S+", "", message(clone, commit)))) < LEAST_WORDS
            or all(map(is_test, python))
            or not any(re.match(r"tests?/.*test_\w+\.py", path) for path in python)
        ):
            continue
        try:
            check_out(clone, commit, folder := work / "picking" / project)
        except subprocess.CalledProcessError:  # an old commit that today's tools cannot install
            continue
        before = passing(clone, commit, folder)
        export(clone, commit, folder)
        if passing(clone, commit, folder) - before:
            wanted[is_large] -= 1
            yield Task(project, commit, is_large)


def folder_of(work: Path, task: Task, system: str) -> Path:
    return work / "runs" / f"{task.name}.{system}"


def command_of(system: str, request: str, mini: str, flags: list[str]) -> list[str]:
    if system == "loopdev":
        return [sys.executable, "-m", "loopdev", "run", "--budget", "2", "--json", *flags, "--", request]
    patient = ("mini.yaml", "environment.timeout=300", f"model.model_kwargs.timeout={prompt_relay.PATIENCE}")
    configuration = (word for each in patient for word in ("-c", each))
    return [mini, *configuration, "--yolo", "--exit-immediately", "-m", "anthropic/claude-opus-5-6", "-t", request]


def run(work: Path, task: Task, system: str, mini: str) -> None:
    clone, folder = work / "clones" / task.project, folder_of(work, task, system)
    root, home, relay = folder / task.project, folder / "home", work / "relay" / folder.name
    own = own_commands(clone)
    for each in (home, relay):
        each.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
    with StandIn(lambda request: prompt_relay.answered(relay, request)) as server, (folder / "log").open("w") as log:
        env = {
            **server.env,
            "PATH": f"{root}/.venv/bin:{os.environ['PATH']}",
            "HOME": str(home),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "LANG": "C.UTF-8",
            **dict.fromkeys(("http_proxy", "https_proxy", "LOOPDEV_OSV_URL"), NOWHERE),
            "no_proxy": "127.0.0.1",
            **dict.fromkeys(("LOOPDEV_STALL_TIMEOUT", "LOOPDEV_REQUEST_TIMEOUT"), str(prompt_relay.PATIENCE)),
            **dict.fromkeys(("MSWEA_CONFIGURED", "LITELLM_LOCAL_MODEL_COST_MAP"), "True"),
            "MSWEA_COST_TRACKING": "ignore_errors",
        }
        command = command_of(system, message(clone, task.commit), mini, own.get("flags", []))
        began = time.monotonic()
        done = subprocess.run(
            command, cwd=root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, check=False
        )
    outcome = "submitted" if not done.returncode else "failed"
    if system == "loopdev":
        result = json.loads(done.stdout or "{}")
        outcome = result.get("outcome", "failed")
        git(root, "checkout", "-q", result.get("branch") or "main")
    checks = {"own_checks_pass": succeeds(f"{own['test']} && {own['checks']}", root)} if own else {}
    passed = passing(clone, task.commit, root)
    export(clone, task.commit, root)
    requests = [
        {
            "model": "local" if each.local else each.body["model"],
            "stage": each.headers.get("x-loopdev-stage", ""),
            "usage": server.usages[each.number],
        }
        for each in server.requests
        if each.number in server.usages
    ]
    if not (wanted := passing(clone, task.commit, root)):
        raise SystemExit(f"{task.name} passes none of its own tests here, so it cannot score a result")
    missed = sorted(wanted - passed)
    record = {"outcome": outcome, "missed": missed, "seconds": round(time.monotonic() - began), "requests": requests}
    (folder / "result.json").write_text(json.dumps(record | checks, indent=1))


def bill(result: dict[str, Any], thinking: int, **prices: str) -> float:
    """`prices` names the model that stands in for the `local` ones, or for `all`."""
    return sum(
        cost(
            prices.get("all") or prices.get(each["model"], each["model"]),
            {**each["usage"], "output_tokens": each["usage"]["output_tokens"] + thinking},
        )
        for each in result["requests"]
    )


def report(work: Path, tasks: list[Task]) -> None:
    results = {
        system: [json.loads((folder_of(work, task, system) / "result.json").read_text()) for task in tasks]
        for system in SYSTEMS
        if folder_of(work, tasks[0], system).exists()
    }
    right = {
        system: [each["outcome"] in ("ready", "submitted") and not each["missed"] for each in results[system]]
        for system in results
    }
    usual = {"loopdev": {"local": "haiku"}, "mini": {"all": "opus"}}
    for task, *runs in zip(tasks, *results.values(), strict=True):
        cells = (
            f"{each['outcome']:<12} misses {len(each['missed']):<3} {len(each['requests']):>2} requests"
            f" ${bill(each, 0, **usual[system]):.3f}{'' if each.get('own_checks_pass', True) else ', fails its checks'}"
            for system, each in zip(results, runs, strict=True)
        )
        print(f"{task.name:<28} {'large' if task.large else 'small'}  " + "  |  ".join(cells))
    print({system: f"{sum(each)} of {len(each)} right" for system, each in right.items()})
    bills = (
        ("loopdev", {"local": "haiku"}),
        ("loopdev", {"local": "sonnet"}),
        ("mini", {"all": "opus"}),
        ("mini", {"all": "fable"}),
    )
    for thinking in (0, THINKING):
        print(f"Dollars for each right change, with {thinking} tokens of thinking a reply:")
        for system, prices in (each for each in bills if each[0] in results):
            costs = [bill(each, thinking, **prices) for each in results[system]]
            small = [usd for usd, task in zip(costs, tasks, strict=True) if not task.large]
            print(
                f"  {system} {prices}: {sum(costs) / max(1, sum(right[system])):.3f}"
                f" {interval.ratio(costs, right[system])};"
                f" a small run: median {statistics.median(small):.3f}, most {max(small):.3f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=lambda path: Path(path).absolute())
    parser.add_argument("action", choices=["pick", "prepare", "run", "report"])
    parser.add_argument("set", choices=["tuning", "held-out", "stacks"])
    parser.add_argument("names", nargs="*", help="the projects to pick from, or the system")
    parser.add_argument("--only", default="", help="a regular expression for the tasks' names")
    parser.add_argument("--mini", default="mini", help="mini-swe-agent's program")
    args = parser.parse_args()
    sets = json.loads(TASKS.read_text()) if TASKS.exists() else {}
    tasks = [task for each in sets.get(args.set, []) if re.search(args.only, (task := Task(**each)).name)]
    if args.action == "pick":
        picked = [asdict(task) for project in args.names for task in pick(args.work, project, small=2, large=1)]
        TASKS.write_text(json.dumps({**sets, args.set: [*sets.get(args.set, []), *picked]}, indent=1) + "\n")
    elif args.action == "prepare":
        for task in tasks:
            shutil.rmtree(folder := folder_of(args.work, task, args.names[0]), ignore_errors=True)
            shutil.rmtree(args.work / "relay" / folder.name, ignore_errors=True)
            check_out(args.work / "clones" / task.project, task.commit, folder / task.project)
    elif args.action == "run":
        with ThreadPoolExecutor(len(tasks)) as pool:
            list(pool.map(lambda task: run(args.work, task, args.names[0], args.mini), tasks))
    else:
        report(args.work, tasks)


if __name__ == "__main__":
    main()
