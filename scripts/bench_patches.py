#!/usr/bin/env python3
"""How well the gate and the judge tell right patches from wrong ones, with tests written from the issue alone.

    bench_patches.py WORK pick RESULTS    draw a sample from AutoCodeRover's published `results` folder.
                                          --tuning draws the one that the prompts were tuned on
    bench_patches.py WORK run             judge it, while prompt_relay.py WORK/relay has the prompts answered
    bench_patches.py WORK report

WORK/clone is a clone of the tasks' project, and WORK/python an environment in which its tests run.
Each task is a real feature run up to its frozen tests. Each patch then stands in for the coder's first attempt.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Semaphore
from typing import Any
from unittest.mock import patch

import prompt_relay
from bench_commits import NOWHERE, git
from bench_gate import wilson

from loopdev import cli
from loopdev.jobs.feature.job import FeatureJob
from loopdev.jobs.feature.kind import FeatureKind
from loopdev.jobs.feature.pipeline import Stage
from loopdev.languages.test_ids import function_of
from loopdev.scorer.stop import Outcome
from tests.support.standin import Reply, Request, StandIn

SEED, TUNING_PATCHES = 1, 100
TUNING_SECONDS, MOST_SECONDS = 7, 30  # that a task's old tests took in the published run
OLDEST = (1, 1)  # the version of the project
THRESHOLDS = (90, 97, 99)


def pick(results: Path, *, tuning: bool) -> list[dict[str, Any]]:
    """Tasks in a seeded order, each with its distinct patches that passed the old tests, and with the true fix."""
    tasks: dict[str, Any] = {}
    patches: dict[str, dict[str, Any]] = defaultdict(dict)
    for run in sorted(results.glob("acr-*")):
        resolved = json.loads((run / "new_eval_results/report.json").read_text())["resolved"]
        infos = (json.loads(file.read_text())["task_info"] for file in run.glob("applicable_patch/sympy*/meta.json"))
        tasks |= {info["instance_id"]: info for info in infos}
        for each in json.loads((run / "predictions_for_swebench.json").read_text()):
            name, diff = each["instance_id"], each["model_patch"]
            for log in run.glob(f"new_eval_results/logs/{name}.*") if name in tasks else ():
                text, old = log.read_text(), tasks[name]["PASS_TO_PASS"]
                seconds = [float(found) for found in re.findall(r"in ([\d.]+) seconds", text)]
                if seconds and {*old} <= {*re.findall(r"(?m)^(test_\w+) ok", text)}:
                    patches[name][essence(diff)] = {"diff": diff, "right": name in resolved, "seconds": seconds[-1]}
    names = [name for name in sorted(patches) if tuple(map(int, tasks[name]["version"].split("."))) >= OLDEST]
    random.Random(SEED).shuffle(names)
    samples: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    for name in names:
        task, true_fix = tasks[name], {"diff": tasks[name]["patch"], "right": True, "true_fix": True}
        if (slowest := max(each["seconds"] for each in patches[name].values())) <= MOST_SECONDS:
            files = re.findall(r"(?m)^--- a/(\S+/test_\w+\.py)", task["test_patch"])
            some = list((patches[name] | {essence(task["patch"]): true_fix}).values())
            facts = {"commit": task["base_commit"], "issue": task["problem_statement"], "tests": files}
            has_room = sum(len(each["patches"]) for each in samples[True]) < TUNING_PATCHES
            samples[has_room and slowest <= TUNING_SECONDS].append({"name": name, **facts, "patches": some})
    return samples[tuning]


def essence(diff: str) -> str:
    return re.sub(r"(?m)^(?:[^+-].*|[+-]\s*#.*|[+-]{3} .*)$|\s", "", diff)


def run(work: Path, task: dict[str, Any], cores: Semaphore) -> None:
    """The old tests are only the files that the true fix changed, as in the published labels."""
    shutil.rmtree(folder := work / "runs" / task["name"], ignore_errors=True)
    root, home, relay = folder / "project", folder / "home", work / "relay" / f"{task['name']}@base"
    for each in (root, home, relay):
        each.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
    package = task["tests"][0].partition("/")[0]
    archive = subprocess.check_output(["git", "archive", task["commit"], package, ".gitignore"], cwd=work / "clone")
    subprocess.run(["tar", "-x", "--exclude=conftest.py", "--exclude=rubi", "-C", root], input=archive, check=True)
    (root / "pytest.ini").write_text(f"[pytest]\ntestpaths = {' '.join(task['tests'])}\n")
    for args in (("init", "-qb", "main"), ("add", "-f", "."), ("commit", "-qm", "The project")):
        git(root, *args)

    def answer(request: Request) -> Reply:
        """A run that waits for its reply leaves its core to another."""
        cores.release()
        try:
            return prompt_relay.answered(relay, request)
        finally:
            cores.acquire()

    with cores, StandIn(answer) as server, (folder / "log").open("w") as log:
        env = {
            **server.env,
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LANG": "C.UTF-8",
            **dict.fromkeys(("http_proxy", "https_proxy", "LOOPDEV_OSV_URL"), NOWHERE),
            "no_proxy": "127.0.0.1",
            **dict.fromkeys(("LOOPDEV_STALL_TIMEOUT", "LOOPDEV_REQUEST_TIMEOUT"), str(prompt_relay.PATIENCE)),
        }
        command = [sys.executable, __file__, str(work), "judge", task["name"]]
        subprocess.run(command, cwd=root, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)


def judge(work: Path, task: dict[str, Any]) -> None:
    """Inside the task's checkout."""

    def each_patch(kind: FeatureKind) -> Outcome:
        job, verdicts = kind.job, []
        stages = tuple(each for each in job.run.pipeline.stages if each not in (Stage.WRITER, Stage.AUDIT))
        job.run = replace(job.run, pipeline=job.run.pipeline.model_copy(update={"stages": stages}))
        job.prepare(kind.session.first_work(job.run, kind.frozen))
        for each in task["patches"]:
            worktree, job.halt, job.remarks, job.reviewed = job.run.worktree, None, (), None
            worktree.switch(job.first.tree)
            worktree.git("apply", "--index", "--recount", "-", stdin=(each["diff"].rstrip("\n") + "\n").encode())
            patched = job.run.commit(job.first, worktree.tree(), "The patch")
            with patch.object(FeatureJob, "_code", return_value=patched):
                scored = job.attempt(1, None).scored
            report, red = scored.report, [failure.id for failure in scored.report.tests.failures]
            verdicts.append(
                {
                    "right": each["right"],
                    "true_fix": "true_fix" in each,
                    "tools": any(check.name == "review" for check in report.checks),
                    "all": scored.score.gate_pass,
                    "score": scored.score.aggregate,
                    "old_tests_pass": {*map(function_of, red)} <= {*patched.frozen.ids},
                    "only_kept_back": bool(red) and {*red} <= {test.id for test in patched.kept_back},
                    "why": [*scored.score.reasons, *red, *map(str, report.findings)],
                }
            )
            (work / "runs" / task["name"] / "result.json").write_text(json.dumps(verdicts, indent=1))
        return Outcome.PLANNED

    with patch.object(FeatureKind, "work", each_patch):
        cli.main(["run", "--budget", "20", "--no-memory", "--python", str(work / "python"), "--", task["issue"]])


def report(work: Path, tasks: list[dict[str, Any]]) -> None:
    files = (work / "runs" / task["name"] / "result.json" for task in tasks)
    by_task = [json.loads(file.read_text()) for file in files if file.exists()]
    verdicts = [each for some in by_task for each in some]
    print(f"{len(verdicts)} of {sum(len(task['patches']) for task in tasks)} patches, of {len(by_task)} tasks")
    verdicts = [each for each in verdicts if each["old_tests_pass"]]
    print(f"{len(verdicts)} of those pass all the old tests, and are counted below")
    for label, right in (("wrong", False), ("right", True)):
        some = [each for each in verdicts if each["right"] is right]
        counts = {"the tools alone": sum(each["tools"] for each in some)}
        counts |= {f"all, at --score {n}": sum(each["all"] and each["score"] >= n for each in some) for n in THRESHOLDS}
        for by, count in counts.items():
            low, high = wilson(count, len(some))
            print(f"{label} patches accepted by {by}: {count} of {len(some)} ({low:.0%} to {high:.0%})")
        print(f"{label} patches that only kept-back tests refused: {sum(each['only_kept_back'] for each in some)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=lambda path: Path(path).absolute())
    parser.add_argument("action", choices=["pick", "run", "judge", "report"])
    parser.add_argument("name", nargs="?", default="", help="RESULTS, or a regular expression for the tasks' names")
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="how many runs may compute at once")
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    if args.action == "pick":
        (args.work / "sample.json").write_text(json.dumps(pick(Path(args.name), tuning=args.tuning), indent=1))
        return
    tasks = [each for each in json.loads((args.work / "sample.json").read_text()) if re.search(args.name, each["name"])]
    if args.action == "run":
        cores = Semaphore(args.cores)
        with ThreadPoolExecutor(len(tasks)) as pool:
            list(pool.map(lambda task: run(args.work, task, cores), tasks))
    elif args.action == "judge":
        judge(args.work, tasks[0])
    else:
        report(args.work, tasks)


if __name__ == "__main__":
    main()
