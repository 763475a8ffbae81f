"""Real workers, each a process, against the stand-in."""

import json
import signal
import threading
import time
from pathlib import Path

import psutil
import pytest

from loopdev.queue.database import Database
from loopdev.workspace.git import Git
from tests.support import child
from tests.support.backlog import SONNET, Coders, code, eventually, finished, flags, states, task
from tests.support.script import fenced
from tests.support.servers import Ticket
from tests.support.standin import Reply


def process_of(worker):
    (found,) = (each for each in psutil.Process(worker.pid).children() if "queue-take" in each.cmdline())
    return found


@pytest.mark.slow
def test_a_job_is_built_on_by_the_next_and_the_checkout_is_left_alone(loopdev, repo, server, add, worker):
    server.answer = Coders()
    add(*flags(repo, 1), budget="0")
    add("--after", "1", *flags(repo, 2), budget="0")
    repo.write({"tests/test_f1.py": None, "tests/test_f2.py": None})
    before = repo.state()
    exit_code, result, _ = finished(worker("--budget", "0", "--jobs", "2"))
    assert (exit_code, result["outcome"], states(result), repo.state()) == (0, "ready", ["ready", "ready"], before)
    last = result["jobs"][1]
    assert repo.git("show", f"{last['branch']}:src/shop/f1.py") == "def f1():\n    return 1\n"
    assert [(each["merged"], each["outcome"]) for each in result["together"]] == [([1, 2], "ready")]
    assert loopdev("merge", last["run"], "--yes").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[3], [1, 1, 1]], ids=["one process", "three"])
def test_six_hopeless_jobs_spend_most_of_the_shared_cap_and_not_a_cent_more(repo, server, add, worker, workers):
    server.answer = Coders(lambda n, attempt: Reply(code(n, -attempt), fill=True))
    for n in range(1, 7):
        add(*SONNET, "--patience", "9", *flags(repo, n))
    for exit_code, result, _ in [finished(each) for each in [worker("--budget", "1.20", "-j", n) for n in workers]]:
        assert (exit_code, result["outcome"], result["budget_usd"], result["reserved_usd"]) == (1, "budget", 1.2, 0)
        assert 1.1 < server.bill <= result["spent_usd"] + 1e-9 <= 1.2 + 1e-9
        assert states(result) == ["budget"] * 3 + ["queued"] * 3
        assert result["jobs"][2]["reason"].startswith("all that the queue had left")


@pytest.mark.slow
def test_a_failing_job_stops_no_other_and_goes_on_with_advice(loopdev, repo, server, add, worker):
    def answer(request):
        wrong = "Write f2" in request.text and "return two" not in request.text
        return Reply(code(2, 0)) if wrong else Coders()(request)

    server.answer = answer
    add("--model", "code=ollama/absent", *flags(repo, 1))
    add(*SONNET, "--max-iters", "1", *flags(repo, 2))
    add("--after", "2", *flags(repo, 3))
    add(*flags(repo, 4))
    exit_code, result, _ = finished(worker("--budget", "2", "-j", "2"))
    assert (exit_code, states(result)) == (1, ["failed", "max_iters", "queued", "ready"])
    assert "ollama pull absent" in result["jobs"][0]["reason"]
    assert "queue retry 2" in loopdev("resume", result["jobs"][1]["run"]).err
    server.models, asked = (*server.models, "absent"), len(server.requests)
    loopdev("queue", "retry", "1")
    loopdev("queue", "retry", "2", "--note", "return two")
    exit_code, result, _ = finished(worker("-j", "2"))
    assert (exit_code, len(server.requests) - asked) == (0, 3)
    assert result["spent_usd"] == pytest.approx(server.bill)


@pytest.mark.slow
def test_conflicts_and_what_fails_only_together_are_reported(repo, server, add, worker):
    def answer(n, attempt):
        return Reply(fenced(f"from shop import cart\n\ncart.LAST = {n}\n\n\ndef f{n}():\n    return cart.LAST\n"))

    server.answer = Coders(answer)
    for n in (1, 2):
        add(*flags(repo, n), budget="0")
    repo.write({"tests/test_three.py": "from shop.f1 import f3\n\n\ndef test_f3():\n    assert f3() == 3\n"})
    add("--effort", "minimal", "--tests", "tests/test_three.py", "--files", "src/shop/f1.py", task(3), budget="0")
    main = repo.git("rev-parse", "main")
    exit_code, result, _ = finished(worker("--budget", "0", "-j", "2"))
    (trial,) = result["together"]
    assert (exit_code, trial["merged"], trial["outcome"], repo.git("rev-parse", "main")) == (0, [1, 2], "failed", main)
    assert trial["conflicts"] == [{"job": 3, "files": ["src/shop/f1.py"], "others": [1]}]
    assert "not passing: tests/test_f1.py::test_f1" in trial["problems"]


@pytest.mark.slow
def test_ctrl_c_puts_a_job_back_and_a_cancel_stops_it(loopdev, repo, server, add, worker):
    server.answer = Coders(lambda n, attempt: Reply(fault="stall") if n == 1 else None)
    for n in (1, 2):
        add(*SONNET, *flags(repo, n))
    first = worker("--budget", "1")
    child.until(lambda: server.answer.asked[1])
    family = psutil.Process(first.pid).children(recursive=True)
    first.send_signal(signal.SIGINT)
    exit_code, result, _ = finished(first)
    assert (exit_code, states(result), result["reserved_usd"], result["workers"]) == (130, ["queued"] * 2, 0, [])
    child.until(lambda: not child.alive(family))
    second = worker()
    child.until(lambda: server.answer.asked[1] == 2)
    loopdev("queue", "cancel", "1")
    exit_code, result, _ = finished(second)
    assert (exit_code, states(result), server.answer.asked[1]) == (1, ["cancelled", "ready"], 2)
    assert server.bill <= result["spent_usd"]


@pytest.mark.slow
def test_a_killed_process_and_a_paused_worker_are_replaced_in_one_clone(
    loopdev, repo, server, add, worker, monkeypatch
):
    monkeypatch.setenv("LOOPDEV_LEASE", "6")
    server.answer = Coders(lambda n, attempt: Reply(fault="stall") if attempt < 3 else None)
    add(*flags(repo, 1), budget="0")
    first = worker("--budget", "0")
    child.until(lambda: server.answer.asked[1])
    process_of(first).kill()
    child.until(lambda: server.answer.asked[1] == 2)
    with Database.open(Git(repo.root), None) as database, database.locked():  # so that it is in no transaction
        first.send_signal(signal.SIGSTOP)
    exit_code, result, _ = finished(worker("-j", "2"))
    assert (exit_code, server.answer.asked[1]) == (0, 3)
    first.send_signal(signal.SIGCONT)
    exit_code, again, log = finished(first)
    assert (exit_code, again["jobs"], "It starts afresh" in log) == (0, result["jobs"], True)


@pytest.mark.slow
def test_when_one_job_is_told_to_wait_all_do(repo, server, add, worker):
    arrivals, both = [], threading.Barrier(2, timeout=120)

    def answer(n, attempt):
        arrivals.append(time.time())
        if attempt == 1:
            both.wait()
            arrivals.append(time.time())
            time.sleep(2 * (n == 2))
            return Reply(status=429, headers={"retry-after": "12"}) if n == 1 else Reply("no code")
        return None

    server.answer = Coders(answer)
    for n in (1, 2):
        add(*SONNET, *flags(repo, n))
    assert finished(worker("--budget", "1", "-j", "2"))[0] == 0
    assert len(arrivals) == 6
    assert min(arrivals[4:]) >= arrivals[2] + 12


@pytest.mark.slow
def test_continuous_takes_a_line_at_a_time_and_each_builds_on_the_last(loopdev, repo, server):
    server.answer = Coders()
    Path("queue.txt").write_text(f"# tonight\r\n{task(1)}\r\n", encoding="utf-8-sig", newline="")
    running = child.start("--continuous", "--budget", "0", "--effort", "minimal", "--no-memory", "--json")
    try:
        eventually(loopdev, lambda seen: states(seen) == ["ready"])
        with Path("queue.txt").open("a") as file:
            file.write(task(2))
        seen = eventually(loopdev, lambda seen: states(seen) == ["ready", "ready"])
    finally:
        running.send_signal(signal.SIGINT)
    assert (finished(running)[0], Path("queue.txt").read_bytes()) == (130, b"\xef\xbb\xbf# tonight\r\n")
    assert "return 1" in repo.git("show", f"{seen['jobs'][1]['branch']}:src/shop/f1.py")


@pytest.mark.slow
def test_issues_become_stacked_pull_requests(loopdev, repo, server, add, worker, forge):
    server.answer, forge.tickets[5] = Coders(), Ticket(task(1), labels=["night"])
    add("--label", "night", "--effort", "minimal", budget="0")
    hook = f"cat >{repo.root.parent}/result.json"
    exit_code, result, _ = finished(worker("--budget", "0", "--on-finish", hook))
    assert (exit_code, result["jobs"][0]["pull_request"], forge.tickets[5].holders) == (0, forge.address, ["someone"])
    assert json.loads((repo.root.parent / "result.json").read_text())["run"] == result["jobs"][0]["run"]
    (_, body, head, target), forge.refusing = forge.opened.pop(), True
    assert (body.startswith("Closes #5"), target) == (True, "main")
    add("--after", "1", *flags(repo, 2), budget="0")
    assert "was pushed, but no" in finished(worker())[1]["jobs"][1]["reason"]
    forge.refusing = False
    loopdev("queue", "retry", "2")
    assert finished(worker())[1]["jobs"][1]["pull_request"] == forge.address
    assert ([each[3] for each in forge.opened], server.answer.asked) == ([head], {1: 1, 2: 1})
