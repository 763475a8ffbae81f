"""A project from nothing, a clone, and the trial user."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repo import Repo
from tests.support.script import Script, fenced, verdicts

FIB = """\
import sys


def fib(n):
    \"""The n-th Fibonacci number.\"""
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def main(args):
    \"""Print the one that is asked for.\"""
    print(fib(args[0]))


if __name__ == "__main__":
    main(sys.argv[1:])
"""
TESTS = "from fib import fib\n\n\ndef test_fib():\n    assert [fib(n) for n in range(7)] == [0, 1, 1, 2, 3, 5, 8]\n"
MORE = (
    'from fib import main\n\n\ndef test_main(capsys):\n    main(["7"])\n    assert capsys.readouterr().out == "13\\n"\n'
)


def trial_user(request):
    """It reports only what the command really printed."""
    if "[exit " not in request.text:
        assert "python fib.py 10" in request.text
        return "<run>python fib.py 10; touch notes.txt</run>"
    failed = [{"kind": "failed", "command": "python fib.py 10", "problem": "A TypeError."}] * (
        "TypeError: " in request.text
    )
    return {"reports": [*failed, *[{"kind": "request", "problem": "Colours, please."}] * bool(failed)]}


@pytest.mark.slow
def test_in_an_empty_folder_the_trial_user_finds_what_the_tests_miss_and_the_next_iteration_fixes_it(loopdev, server):
    server.answer = script = Script(
        design={
            "title": "Add fib",
            "approach": "One module.",
            "criteria": [{"id": "C1", "kind": "new", "text": "fib(6) is 8"}],
        },
        plan={"units": [{"file": "fib.py", "behaviour": "fib(n) and main(args)."}], "test_file": "tests/test_fib.py"},
        tests=lambda request: fenced(MORE if "as text" in request.text else TESTS),
        code=[fenced(FIB), fenced(FIB.replace("args[0]", "int(args[0])"))],
        document="```\nType: python fib.py 10\n```",
        trial=[{"reports": []}, trial_user],
        triage={
            "rulings": [
                {"number": 1, "take": True, "reason": "Parse it."},
                {"number": 2, "take": False, "reason": "Not asked for."},
            ]
        },
        correct={
            "cause": "A string.",
            "units": [{"file": "fib.py", "definition": "main", "behaviour": "Use int."}],
            "new_tests": "Give main its number as text.",
        },
        judge=verdicts(C1="PASS"),
    )
    ran = loopdev(
        "--budget", 2, "--workspace", "fib", "--effort", "maximum", "--json", "A program that prints a Fibonacci number"
    )
    assert (ran.code, ran.json["iterations"], script.asked["judge"]) == (0, 2, 1), ran.err
    first = Path(ran.json["run_dir"], "report-1.json").read_text()
    assert all(text in first for text in ('"failed": 0', "The planner takes this", "The planner declines this"))
    assert "you have not run anything" in script.prompts["trial"][1]
    project = Repo(Path("workspaces/fib"))
    project.git("switch", "-q", ran.json["branch"])
    assert subprocess.check_output([sys.executable, "fib.py", "10"], cwd=project.root, text=True) == "55\n"
    assert "notes.txt" not in project.git("ls-files")
    assert "TypeError" in loopdev("show", ran.json["run_dir"], "--step", "trial-user").out
    assert loopdev("replay", ran.json["run_dir"]).code == 0


def test_a_workspace_is_cloned_once_and_is_no_part_of_the_repository_around_it(loopdev, repo):
    for _ in range(2):
        assert loopdev("--init-from", ".", "--workspace", "copy", "--json").json["workspace"] == str(
            repo.root / "workspaces/copy"
        )
    assert (Path("workspaces/copy/src/shop/cart.py").exists(), repo.git("status", "--porcelain")) == (True, "")
    for flags in (
        ("--init-from", "src", "--workspace", "copy"),
        ("--init-from", "nowhere"),
        ("--workspace", "../up", "a b"),
    ):
        assert loopdev("--budget", 0, *flags).code == 2
    assert sorted(path.name for path in Path("workspaces").iterdir()) == [".gitignore", "copy"]


def test_a_dry_run_makes_no_workspace(loopdev, server):
    assert (loopdev("--budget", 0, "--dry-run", "--workspace", "new", "a b").code, list(Path().iterdir())) == (0, [])


@pytest.mark.slow
def test_a_follow_up_or_a_branch_that_cannot_be_is_refused(quick_run, repo, server):
    assert [quick_run(*flags).code for flags in (["--continue"], ["--branch", "main"], ["--branch", "a..b"])] == [
        2,
        2,
        2,
    ]
    repo.git("stash", "-u")
    branch = quick_run().json["branch"]
    repo.git("switch", "-f", branch)
    assert ("is checked out" in quick_run("--continue").err, len(server.requests)) == (True, 1)
