"""Adding, and what else a person does without a worker."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopdev.queue.job_spec import JobSpec
from loopdev.queue.store import ledger_of
from tests.support import backlog
from tests.support.forges import remote
from tests.support.postgres import PASSWORD
from tests.support.repo import Repo, made_up
from tests.support.script import Script
from tests.support.servers import Ticket

SAMPLE = Path(__file__).parents[1] / "samples/format-1/queue.sql"
PIECES = {
    "jobs": [
        {"task": "Save a cart", "scope": ["src/shop/saving.py"]},
        {"task": "Restore a cart", "scope": ["src/shop/saving.py"], "after": 1},
    ]
}


def listed(loopdev, *args):
    return loopdev("queue", "status", "--json", *args).json["jobs"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "give one of"),
        (["a task", "--from", "README"], "give one of"),
        (["--from", "absent.txt"], "cannot read absent.txt"),
        ([" "], "describe the feature"),
        (["a task", "--budget", "-1"], "--budget cannot be"),
        (["a task", "--effort", "hard"], "--effort cannot be"),
        (["a task", "--model", "code=sonnet"], "Did you mean claude/sonnet"),
        (["a task", "--model", "code=claude/claude-unheard-of-9"], "price"),
        (["a task", "--budget", "0", "--model", "code=claude/sonnet"], "costs money"),
        (["a task", "--base", "nowhere"], "unknown revision"),
        (["a task", "--after", "7"], "there is no job 7"),
        (["a task", "--after", "9" * 30], "there is no job"),
        (["a task", "--files", ".github/workflows/ci.yml"], "protected"),
        (["a task", "--effort", "minimal", "--tests", "tests/test_cart.py"], "they already pass"),
        (["a task", "--check", f"deploy {made_up('ghp_', 36)}"], "holds a secret"),
        (["a task", "--gate"], "No such option"),
        (["a task", "--split", "--scope", "src/"], "--split decides"),
        (["a task", "--database", "mysql://host/name"], "--database takes"),
        (["a task", "--database", "sqlite:///q.db", "--env", "test.env"], "give them to `queue work`"),
    ],
)
def test_a_bad_job_is_refused(loopdev, repo, args, cause):
    ran = loopdev("queue", "add", "--budget", "1", *args)
    assert (ran.code, cause in ran.err, listed(loopdev)) == (2, True, []), ran.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_has_a_task_a_line(loopdev, add, encoding):
    text = "# Tonight\n\n- [ ] Spell café right\n- [x] done\n  2. #42 is back  \n-1 is no total\n"
    Path("tasks.txt").write_text(text, encoding=encoding, newline="\r\n")
    assert add("--from", "tasks.txt") == [1, 2, 3]
    assert [job["task"] for job in listed(loopdev)] == ["Spell café right", "#42 is back", "-1 is no total"]


def test_one_bad_line_adds_nothing(loopdev, repo):
    Path("tasks.txt").write_text(f"fine\n\n{'long ' * 5000}\n")
    ran = loopdev("queue", "add", "--budget", "1", "--from", "tasks.txt")
    assert (ran.code, "tasks.txt:3" in ran.err, listed(loopdev)) == (2, True, [])


@pytest.mark.slow
def test_each_free_issue_with_a_label_is_added_once(loopdev, add, forge):
    night = {"labels": ["night"]}
    forge.tickets |= {1: Ticket("One", **night), 2: Ticket("Two"), 3: Ticket("Three", holders=["other"], **night)}
    assert add("--label", "night") == [1]
    forge.tickets[4] = Ticket("Four", **night)
    assert add("--label", "night") == [2]
    assert [job["task"] for job in listed(loopdev)] == ["Resolve issue 1: One", "Resolve issue 4: Four"]
    assert forge.tickets[1].holders == []
    assert "that issue is job 1" in loopdev("queue", "add", "--budget", 1, "--issue", 1).err


def test_a_split_waits_for_a_person(loopdev, repo, server, monkeypatch):
    backwards = {"jobs": [{**PIECES["jobs"][0], "after": 2}, PIECES["jobs"][1]]}
    server.answer = Script(split=[backwards, PIECES])
    ran = loopdev("queue", "add", "--budget", "0", "--split", "--json", "Let a cart be saved and restored")
    assert (ran.code, ran.json["outcome"], ran.json["next_command"]) == (1, "needs_input", "loopdev queue confirm")
    assert "which is no earlier job" in server.answer.prompts["split"][1]
    assert backlog.states(ran.json) == ["proposed", "proposed"]
    assert backlog.states(loopdev("queue", "confirm", "--json").json) == ["queued", "queued"]
    monkeypatch.setattr("builtins.input", lambda: "y")
    ran = loopdev("queue", "add", "--budget", "0", "--split", "--after", "2", "--json", "Once more")
    assert [(job["state"], job["after"]) for job in ran.json["jobs"]] == [("queued", 2), ("queued", 3)]
    assert (ran.code, ran.json["jobs"][0]["scope"]) == (0, ["src/shop/saving.py"])
    assert loopdev("show", "--html").code == 0


def test_a_split_shows_what_its_planner_assumed(loopdev, repo, server):
    repo.write({"notes.txt": "Carts are small."})
    said = {"worries": "both jobs change one file", "question": "Saved where?", "assumption": "In a file"}
    server.answer = Script(split={**PIECES, "self_review": said})
    ran = loopdev("queue", "add", "--budget", "1", "--split", "--context", "notes.txt", "--json", "Save a cart")
    (prompt,) = server.answer.prompts["split"]
    assert ('"self_review"' in prompt, prompt.count("Carts are small.")) == (True, 1)
    words = "Worries: both jobs change one file. Asked: Saved where? Assumed: In a file."
    assert words in ran.err.partition("Restore a cart")[2]
    assert words in Path(ran.json["run_dir"], "FINAL_REPORT.md").read_text()


def test_cancel_retry_and_clear(loopdev, add, harness):
    for _ in range(3):
        add("a task")
    harness.total("2")
    harness.admit(harness.member(slots=1))
    assert "job 1 is running" in loopdev("queue", "clear").err
    harness.end(1, "budget", "0.45")
    assert [loopdev("queue", "cancel", *args).code for args in ([], [2, 1], [2, 9], [2])] == [2, 2, 2, 0]
    assert "has spent $0.45" in loopdev("queue", "retry", "--budget", "0.2").err
    assert loopdev("queue", "retry", "--budget", "0.8", "--json").json["ids"] == [1]
    assert [(job["state"], job["budget_usd"]) for job in listed(loopdev)] == [
        ("queued", 0.8),
        ("cancelled", 0.5),
        ("queued", 0.5),
    ]
    assert loopdev("queue", "clear", "--json").json["ids"] == [2]
    assert "needs one cap" in loopdev("queue", "work").err
    assert loopdev("queue", "cancel", "--all", "--json").json["ids"] == [1, 3]


@pytest.mark.parametrize("command", [["add", "--budget", "1", "a task"], ["work", "--budget", "1"], ["status"]])
def test_an_unreachable_database_is_a_clear_error(loopdev, repo, command):
    ran = loopdev("queue", *command, "--database", f"postgres://me:{PASSWORD}@127.0.0.1:1/shop")
    assert (ran.code, "postgresql://127.0.0.1:1/shop, cannot be used" in ran.err) == (2, True)
    assert PASSWORD not in ran.err


def test_a_shared_queue_serves_one_repository_and_publishes_no_secret(loopdev, add, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPDEV_DATABASE", f"sqlite:///{tmp_path}/queue.db")
    bare = remote(repo, "../remote.git")
    add("a task")
    repo.commit({"deploy.py": f"TOKEN = {made_up('ghp_', 36)!r}\n"})
    assert "seems to hold a secret" in loopdev("queue", "add", "--budget", 1, "a task").err
    assert len(bare.git("for-each-ref", "refs/loopdev").splitlines()) == 1
    monkeypatch.chdir(Repo.create(tmp_path / "other", {"a.py": ""}).root)
    assert "another repository's" in loopdev("queue", "work", "--budget", 1).err


def test_looking_makes_no_queue(loopdev, repo):
    assert "the queue is empty" in loopdev("queue", "status").out
    assert not (repo.root / ".git/loopdev").exists()


def test_the_stored_format_opens_and_a_later_one_is_refused(loopdev, repo):
    (repo.root / ".git/loopdev").mkdir()
    with closing(sqlite3.connect(repo.root / ".git/loopdev/queue.db", isolation_level=None)) as database:
        database.executescript(SAMPLE.read_text())
        seen = loopdev("queue", "status", "--json").json
        assert (backlog.states(seen), seen["budget_usd"]) == (["ready", "ready", "queued"], 1.2)
        assert seen["together"][0]["merged"] == [1, 2]
        lines = [line for (line,) in database.execute("SELECT line FROM loopdev_lines WHERE job = 1 ORDER BY number")]
        assert float(ledger_of(lines).spent) == seen["jobs"][0]["spent_usd"] > 0
        terms = [JobSpec.model_validate_json(text) for (text,) in database.execute("SELECT terms FROM loopdev_orders")]
        assert [each.start.files for each in terms] == [(f"src/shop/f{n}.py",) for n in (1, 2, 3)]
        database.execute("UPDATE loopdev_queue SET format = 2")
    assert "has format 2" in loopdev("queue", "status").err
