"""The coder with tools, and what happens at a dead end, in whole runs."""

import shutil
from itertools import pairwise

import pytest

from tests.support.loops import edit, write
from tests.support.repo import CART, FEATURE_TESTS, OFF_BY_ONE, RIGHT, WRONG
from tests.support.script import FEATURE, PLAN, UNIT, Script, fenced, stage_of, verdicts

FILE, TESTS = "src/shop/discount.py", "tests/test_discount.py"
FIX = edit(FILE, OFF_BY_ONE.splitlines()[-1], RIGHT.splitlines()[-1])
LOOK = f"<read>{FILE}</read>\n<run>python -m pytest -q {TESTS}</run>"
CLOUD = ("--budget", 2, "--model", "code=claude/haiku,claude/sonnet,claude/opus")
slow = pytest.mark.slow


def on_branch(repo, ran, path=FILE):
    return repo.git("show", f"{ran.json['branch']}:{path}")


def in_turns(server):
    return [each for each in server.requests if each.headers["x-loopdev-stage"] == "turn/code"]


def short_names(requests):
    return [each.body["model"].removeprefix("claude-").partition("-")[0] for each in requests]


@slow
def test_a_failed_reply_is_followed_by_turns_which_end_as_soon_as_the_checks_pass(quick_run, loopdev, repo, server):
    ran = quick_run(script=Script(code=[fenced(OFF_BY_ONE), LOOK, FIX]))
    first, second = in_turns(server)
    assert (ran.code, len(server.requests), on_branch(repo, ran)) == (0, 3, RIGHT)
    assert "test_threshold_is_inclusive fails" in first.text and "1 failed, 3 passed" in second.text
    assert second.body["messages"][:2] == first.body["messages"]
    assert "1 failed, 3 passed" in loopdev("show", "--step", "code-1").out


@slow
@pytest.mark.parametrize("model", ["claude/sonnet", "litellm/anthropic/claude-sonnet-5-6"])
def test_each_turn_reads_the_one_before_from_the_providers_cache(quick_run, server, model):
    script = Script(code=[fenced(OFF_BY_ONE), LOOK, "<search>total</search>", FIX])
    ran = quick_run("--budget", 2, "--model", f"code={model}", script=script)
    draft, *turns = server.usages.values()
    assert (ran.code, ran.json["spent_usd"]) == (0, pytest.approx(server.bill))
    assert (draft["cache_creation_input_tokens"], len(turns)) == (0, 3)
    for before, after in pairwise(turns):
        assert after["cache_read_input_tokens"] == (
            before["cache_read_input_tokens"] + before["cache_creation_input_tokens"]
        )
    assert turns[-1]["cache_read_input_tokens"] > 1000


@slow
def test_the_write_policy_holds_in_turns(quick_run, repo, server):
    cheats = [
        write(TESTS, "def test_nothing():\n    pass\n"),
        "<delete>tests/test_cart.py</delete>",
        "<move>pyproject.toml -> old.toml</move>",
        "<run>echo 'collect_ignore = [\"tests\"]' > conftest.py; mkdir .github; echo a > .github/ci.yml</run>",
    ]
    ran = quick_run(script=Script(code=[fenced(OFF_BY_ONE), "\n".join(cheats), FIX]))
    told = in_turns(server)[-1].body["messages"][-1]["content"]
    assert (ran.code, told.count("Not done:"), told.count("[Undone:")) == (0, 3, 2)
    assert repo.git("diff", "--name-only", "main", ran.json["branch"]).split() == [FILE, TESTS]
    assert on_branch(repo, ran, TESTS) == FEATURE_TESTS


@slow
@pytest.mark.parametrize("stage", ["turn/code", "code"])
def test_a_repair_goes_where_the_traceback_points_though_no_unit_names_it(quick_run, repo, stage):
    rates = "def tenth(total):\n    return total // 0\n"
    repo.commit({"src/shop/rates.py": rates})
    uses = "from shop.rates import tenth\n\n\n" + RIGHT.replace("total // 10", "tenth(total)")

    def code(request):
        if (
            request.headers["x-loopdev-stage"] == stage
            and "def tenth" in request.text
            and "Edit src/shop/discount.py" not in request.text
        ):
            return fenced(rates.replace("0\n", "10\n"))
        return fenced(uses)

    ran = quick_run(script=Script(code=code))
    assert (ran.code, on_branch(repo, ran, "src/shop/rates.py")) == (0, rates.replace("0\n", "10\n"))


@slow
def test_a_model_that_uses_no_tool_goes_back_to_single_replies(quick_run, server):
    def code(request):
        return fenced(RIGHT if len(server.requests) > 4 else OFF_BY_ONE)

    ran = quick_run(script=Script(code=code))
    stages = [each.headers["x-loopdev-stage"] for each in server.requests]
    assert (ran.code, stages) == (0, ["code", "turn/code", "turn/code", "code", "code"])
    assert ["It had no action" in each.text for each in in_turns(server)] == [False, True]
    assert "used no tool, so it goes back to single replies" in ran.err


@slow
def test_turns_can_be_switched_off(quick_run, server, monkeypatch):
    monkeypatch.setenv("LOOPDEV_CODER_TURNS", "0")
    assert (quick_run(script=Script(code=[fenced(OFF_BY_ONE), fenced(RIGHT)])).code, in_turns(server)) == (0, [])


@slow
def test_the_same_wrong_answer_is_paid_for_once_on_each_rung_with_rising_effort(quick_run, server):
    ran = quick_run(*CLOUD, script=Script(code=fenced(WRONG)))
    efforts = [each.body["output_config"]["effort"] for each in server.requests]
    assert (ran.json["outcome"], ran.json["iterations"]) == ("plateau", 3)
    assert short_names(server.requests) == ["haiku", "haiku", "sonnet", "opus"]
    assert efforts == ["low", "medium", "high", "high"]
    assert "claude-haiku-5-5 changed nothing" in server.requests[-1].text


@slow
def test_advice_gives_a_paid_model_another_go(quick_run, loopdev, server):
    script = Script(code=lambda request: fenced(RIGHT if "inclusive!" in request.text else OFF_BY_ONE))
    assert quick_run(*CLOUD, script=script).json["outcome"] == "plateau"
    paid = len(server.requests)
    assert (loopdev("resume", "--note", "It is inclusive!").code, len(server.requests)) == (0, paid + 1)


@slow
@pytest.mark.parametrize("stuck", [fenced(RIGHT), "PUSH BACK: the test wants 9001, against the request."])
def test_a_wrong_test_goes_to_a_diagnosis_and_not_up_the_ladder(loopdev, repo, server, stuck):
    name = "test_threshold_is_inclusive"
    mistaken = f"C1: {name}\n" + fenced(FEATURE_TESTS.replace("== 9000", "== 9001"))
    ruling = {"cause": "The test is wrong.", "test_changes": [{"id": f"{TESTS}::{name}", "reason": "It is 9000."}]}
    script = server.answer = Script(
        tests=[mistaken, fenced(f"def {name}():\n    assert discounted(10000) == 9000\n")],
        code=[fenced(RIGHT), stuck],
        correct=ruling,
        judge=verdicts(C1="PASS", C2="PASS", **{"tests-changed": "PASS"}),
    )
    ran = loopdev(*CLOUD, "--json", FEATURE)
    coders = [each for each in server.requests if stage_of(each) == "code"]
    assert (ran.code, ran.json["iterations"], short_names(coders)) == (0, 1, ["haiku", "haiku"])
    assert "claude-haiku-5-5 changed nothing" in script.prompts["correct"][0]
    assert ran.json["depth"] == {"name": "full", "why": "the coder got stuck"}
    assert (script.asked["design"], script.asked["plan"], loopdev("replay").code) == (1, 1, 0)


@slow
def test_turns_are_taken_again_for_nothing_once_git_has_collected_their_trees(quick_run, loopdev, repo, server):
    script = Script(code=[fenced(OFF_BY_ONE), write(FILE, WRONG), write(FILE, RIGHT)])
    ran = quick_run("--max-iters", 1, script=script)
    ledger = repo.root / ran.json["run_dir"] / "ledger.jsonl"
    lines = ledger.read_text().splitlines(keepends=True)
    ledger.write_text("".join(lines[: next(n for n, line in enumerate(lines) if "code-1/2/0#" in line) + 2]))
    repo.git("update-ref", f"refs/heads/{ran.json['branch']}", f"{ran.json['branch']}^^")  # to the tests
    shutil.rmtree(repo.root / ".git/refs/loopdev")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    again = loopdev("resume", "--json")
    assert (again.code, len(server.requests), on_branch(repo, again)) == (0, 3, RIGHT), again.err


GENERATOR = """\
import pathlib, sys
from shop.discount import discounted
pathlib.Path(sys.argv[1]).write_text(f"{discounted(20000)}\\n")
"""


@slow
@pytest.mark.parametrize("command", ["python make_table.py TABLE.txt", "python make_tables.py TABLE.txt"])
def test_a_planned_command_costs_no_request_unless_it_fails(loopdev, repo, server, command):
    repo.commit({"make_table.py": GENERATOR})
    unit = {"file": "TABLE.txt", "behaviour": "The table.", "run": command}
    replies = [fenced(RIGHT), "<run>python make_table.py TABLE.txt</run>"]
    server.answer = Script(plan={**PLAN, "units": [UNIT, unit]}, code=replies)
    ran = loopdev("--budget", 2, "--json", FEATURE)
    assert (ran.code, on_branch(repo, ran, "TABLE.txt")) == (0, "18000\n")
    assert ["can't open file" in each.text for each in in_turns(server)] == ([True] if "tables" in command else [])


@slow
@pytest.mark.parametrize(
    ("file", "commands", "is_ready"),
    [
        ("TABLE.txt", "touch gen.py other.txt; echo 1 > more.txt", False),
        ("TABLE.txt", "touch gen.py</run>\n<run>python gen.py", False),
        ("TABLE.txt", "touch TABLE.txt", False),
        ("migrations/0002_guess.sql", "mkdir migrations; echo '-- a' > migrations/0002_rate.sql", True),
    ],
)
def test_a_generated_unit_is_done_only_once_its_file_is_written(loopdev, repo, server, file, commands, is_ready):
    criteria = "## Criteria\n- C1 (untestable): It is there\n"
    repo.write({"PLAN.md": f"# Plan: T\n{criteria}## Units\n### {file}\n- Run: python gen.py\n"})
    server.answer = Script(code=[f"<run>{commands}</run>", "Done."])
    ran = loopdev("--budget", 0, "--effort", "minimal", "--max-iters", 1, "--plan", "PLAN.md", "--json")
    assert ran.json["outcome"] == ("ready" if is_ready else "max_iters")


SNAPSHOT_TEST = """\
import os
from pathlib import Path

from shop.cart import shipping


def test_receipt():
    snapshot, text = Path(__file__).parent / "snapshots/receipt.txt", f"{shipping(1)}\\n"
    if os.environ.get("UPDATE"):
        snapshot.write_text(text)
    assert snapshot.read_text() == text
"""


@slow
@pytest.mark.parametrize("ruled", [True, False])
def test_a_snapshot_is_regenerated_only_under_a_ruling(loopdev, repo, server, ruled):
    files = {"tests/test_receipt.py": SNAPSHOT_TEST, "tests/snapshots/receipt.txt": "499\n"}
    repo.commit({**files, "tests/test_cart.py": None})
    plan = (
        "# Plan: Dearer shipping\n## Criteria\n- C1 (untestable): It is 599\n## Units\n### src/shop/cart.py::shipping\n"
        "599.\n### tests/snapshots/receipt.txt\n- Run: `UPDATE=1 python -m pytest -q`\n## Tests\n"
    )
    repo.write({"PLAN.md": plan + ("- Regenerate tests/test_receipt.py::test_receipt: it is 599\n" if ruled else "")})
    server.answer = Script(code=fenced(CART.replace("499", "599")))
    ran = loopdev("--budget", 0, "--effort", "minimal", "--max-iters", 1, "--plan", "PLAN.md", "--json")
    assert ran.code == (0 if ruled else 1)
    assert [each["id"] for each in ran.json["test_changes"]] == (
        ["tests/test_receipt.py::test_receipt"] if ruled else []
    )


@slow
@pytest.mark.parametrize("helps", [True, False])
def test_a_line_that_only_a_skipped_test_covers_gets_one_chance_of_a_test_that_runs(loopdev, repo, server, helps):
    skipped = "import pytest\n\n\n@pytest.mark.skip('later')\ndef test_it():\n    assert discounted(-1)\n"
    repo.commit({"tests/test_later.py": skipped})
    most, _, last = FEATURE_TESTS.rpartition("\n\ndef test_negative")
    more = (
        f"import pytest\n\n\ndef test_negative{last}" if helps else "def test_more():\n    assert discounted(1) == 1\n"
    )
    script = server.answer = Script(
        tests=["C1: test_threshold_is_inclusive\n" + fenced(most), fenced(more)],
        correct={"cause": "No test of a refusal.", "new_tests": "A negative total."},
    )
    ran = loopdev("--budget", 2, "--json", FEATURE)
    assert (ran.json["outcome"], ran.json["iterations"]) == ("ready" if helps else "not_verified", 2)
    assert "it is skipped here" in script.prompts["correct"][0]


@slow
@pytest.mark.parametrize(
    ("file", "turns", "is_ready"),
    [
        ("src/shop/rates.py", ["<run>touch src/shop/rates.py</run>"], False),
        ("src/shop/notes.py", ["<delete>src/shop/notes.py</delete>"], False),
        ("src/shop/tax/__init__.py", ["<run>mkdir src/shop/tax; touch src/shop/tax/__init__.py</run>"], True),
        ("src/shop/rates.py", [write("src/shop/rates.py", "RATE = 1\n")], True),
        ("src/shop/rates.py", [write("src/shop/rates.py", "RATE = 1\n"), "<delete>src/shop/rates.py</delete>"], False),
        ("src/shop/notes.py", [write("src/shop/notes.py", f"NOTE = {n}\n") for n in (2, 1)], False),
    ],
)
def test_a_unit_is_written_only_while_its_change_is_there(loopdev, repo, server, file, turns, is_ready):
    repo.commit({"src/shop/notes.py": "NOTE = 1\n"})
    units = f"### {file}\nA constant.\n### src/shop/last.py\nAnother.\n"
    repo.write({"PLAN.md": f"# Plan: T\n## Criteria\n- C1 (untestable): It is there\n## Units\n{units}"})
    replies = iter([*turns, write("src/shop/last.py", "LAST = 1\n")])
    server.answer = Script(code=lambda request: next(replies, "Done.") if request in in_turns(server) else "")
    ran = loopdev("--budget", 0, "--effort", "minimal", "--max-iters", 1, "--plan", "PLAN.md", "--json")
    assert ran.json["outcome"] == ("ready" if is_ready else "max_iters")


@slow
@pytest.mark.parametrize(("definition", "is_ready"), [("shipping", True), ("handling", False)])
def test_a_planned_unit_may_need_no_change_if_it_exists_and_the_review_is_told(
    loopdev, repo, server, definition, is_ready
):
    needless = {"file": "src/shop/cart.py", "definition": definition, "behaviour": "Count the discount."}
    script = server.answer = Script(
        plan={**PLAN, "units": [UNIT, needless]}, code=[fenced(RIGHT), "It needs no change: the caller does that."]
    )
    ran = loopdev(*CLOUD, "--max-iters", 1, "--json", FEATURE)
    assert (ran.code == 0) == is_ready
    if is_ready:
        assert "It left src/shop/cart.py::shipping unchanged" in script.prompts["review"][0]
