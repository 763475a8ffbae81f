"""People in the loop, and what the stages say of themselves."""

import io
import json
import os
import pty
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopdev.ledger import plan_file, views
from tests.support.repo import FEATURE_TESTS, OFF_BY_ONE, RIGHT, made_up
from tests.support.script import CRITERIA, DESIGN, FEATURE, PLAN, QUICK, UNIT, Script, fenced, verdicts
from tests.support.standin import Reply

SAMPLE = Path(__file__).parents[2] / "samples/format-1/PLAN.md"
ASKS = {"question": "Round up or down?", "assumption": "Down"}
GAP = {"kind": "contradiction", "question": "From 100 or from 150?", "why": "The notes differ.", "assumption": "100"}
UNDERSTOOD = {"goal": "A discount.", "requirements": ["Ten percent <b>off</b>"], "questions": [GAP]}


@pytest.fixture
def go(loopdev, repo, server):
    def run(*flags, **answers):
        server.answer = run.script = Script(**answers)
        return loopdev("--budget", 2, *flags, "--json")

    return run


def on_a_terminal(*args, typing):
    """What a real terminal shows, when each line is typed at a prompt."""
    pid, terminal = pty.fork()
    if not pid:
        os.execve(sys.executable, [sys.executable, "-m", "loopdev", *map(str, args)], {**os.environ, "TERM": "xterm"})
    shown, lines, asked = b"", iter(typing), 0
    try:
        while data := os.read(terminal, 4096):
            shown += data
            if shown.count(b"\n> ") > asked:
                asked += 1
                os.write(terminal, f"{next(lines)}\n".encode())
    except OSError:
        pass
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), shown.decode()


@given(st.text("a #<![\\\n-", max_size=30))
def test_any_words_come_back_from_a_file_that_a_person_edits(text):
    written = views.editable(text)
    assert (views.as_written(written), "\n## " in f"\n{written}") == (text.strip(), False)


@pytest.mark.slow
def test_a_plan_is_written_edited_and_carried_out_without_being_bought_again(go, loopdev, repo):
    unit = {
        **UNIT,
        "behaviour": "If x < 1:\n## raise <Error>",
        "uses": ["src/shop/cart.py::subtotal"],
        "signature": "def discounted(total)",
    }
    planned = go("--plan-only", FEATURE, plan={**PLAN, "units": [unit]})
    assert (planned.code, planned.json["outcome"], dict(go.script.asked)) == (0, "planned", {"design": 1, "plan": 1})
    file = Path(planned.json["output"])
    read = plan_file.parse(file.read_text(), "PLAN.md")
    assert read.plan.units[0].model_dump(mode="json", exclude_defaults=True) == unit
    assert (read.request, read.design.model_dump(mode="json"), repo.git("branch").split()) == (
        FEATURE,
        DESIGN,
        ["*", "main"],
    )
    file.write_bytes(
        b"\xef\xbb\xbf" + file.read_bytes().replace(b"If x", b"Mind the cents. If x").replace(b"\n", b"\r\n")
    )
    assert (loopdev("resume").code, "Mind the cents" in file.read_text()) == (0, True)
    assert go("--plan", file).code == 0
    assert (go.script.asked.keys() & {"design", "plan"}, "Mind the cents" in go.script.prompts["code"][0]) == (
        set(),
        True,
    )


def test_the_first_format_of_a_plan_opens():
    read = plan_file.parse(SAMPLE.read_text(), "PLAN.md")
    assert [(unit.label, unit.remove) for unit in read.plan.units] == [("src/shop/cart.py::shipping", ("old", "older"))]
    assert [(each.id, each.remove) for each in read.plan.test_changes] == [("tests/test_cart.py::test_subtotal", True)]
    assert read.design.criteria[0].text == "Shipping is free from 4000 cents"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("## Criteria", "## Criterea", "PLAN.md:9: unknown section 'Criterea'. Did you mean 'Criteria'?"),
        ("(new)", "(maybe)", "PLAN.md:11: this line should look like"),
        ("### src/shop/cart.py", "### .github/ci.py", "PLAN.md:16: .github/ci.py is protected"),
        ("### src/shop/cart.py::shipping", "src/shop/cart.py", "PLAN.md:16: a unit starts with a heading"),
        ("test_subtotal", "test_nothing", "is not one existing test function"),
        ("format 1", "format 2", "Upgrade loopdev"),
    ],
)
def test_a_wrong_plan_is_refused_before_any_spend(go, repo, server, old, new, said):
    repo.write({"PLAN.md": SAMPLE.read_text().replace(old, new)})
    ran = go("--plan", "PLAN.md")
    assert (ran.code, said in ran.err, server.requests) == (2, True, []), ran.err


@pytest.mark.slow
def test_a_plan_in_a_persons_own_words_goes_to_the_planner(go, repo):
    repo.write({"mine.md": "First a new module, then its export."})
    assert go("--plan", "mine.md", "--plan-only", "--effort", "minimal").code == 0
    assert "First a new module" in go.script.prompts["plan"][0]


@pytest.mark.slow
def test_documents_and_self_reviews_reach_the_stages(go, repo):
    repo.write({"agreed/a.md": "Cents stay whole.", "notes.txt": "Größere Kunden".encode("utf-16"), "task.md": FEATURE})
    ran = go(
        *("--prompt-file", "task.md", "--understanding", "agreed", "--context", "notes.txt", "--depth", "full"),
        design={**DESIGN, "self_review": {"lacked": "the price list", **ASKS}},
        tests=Script().answers["tests"] + '\n{"self_review": {"worries": ["no test of huge totals"]}}',
    )
    prompts = {stage: texts[0] for stage, texts in go.script.prompts.items()}
    assert (ran.code, [*prompts]) == (0, ["design", "plan", "tests", "code", "writer", "review", "judge"])
    assert all(
        "Cents stay whole." in text and "Größere Kunden" in text and FEATURE in text for text in prompts.values()
    )
    assert [stage for stage in prompts if '"self_review"' not in prompts[stage]] == ["code", "writer"]  # the local ones
    assert [stage for stage in prompts if "huge totals" in prompts[stage]] == ["code"]
    assert ("the price list" in prompts["plan"], "Assumed: Down" in prompts["judge"]) == (True, True)
    report = Path(ran.json["run_dir"], "FINAL_REPORT.md").read_text()
    assert all(
        text in report for text in ("design: Lacked: the price list.", "Round up or down? Assumed: Down", "huge")
    )


@pytest.mark.parametrize("name", [".env", "missing.md", "empty.md", "image.png", "huge.md"])
def test_a_document_that_cannot_be_used_is_refused(go, repo, server, name):
    repo.write({".env": "A=1", "empty.md": "", "image.png": b"\x89PNG\0\0\1", "huge.md": "a " * 150_000})
    ran = go(FEATURE, "--context", name)
    assert (ran.code, name in ran.err, server.requests) == (2, True, [])


@pytest.mark.slow
@pytest.mark.parametrize("quiet", [False, True])
def test_a_stage_asks_on_a_terminal_and_is_asked_again_with_the_answer(repo, server, quiet):
    server.answer = script = Script(design=[{**DESIGN, "self_review": ASKS}, DESIGN])
    code, shown = on_a_terminal(
        "--budget", 2, "--plan-only", *["--no-questions"] * quiet, FEATURE, typing=["Always up"]
    )
    assert (code, script.asked["design"], "Always up" in script.prompts["plan"][0]) == (0, 2 - quiet, not quiet), shown


@pytest.mark.slow
def test_the_gate_waits_for_the_rubric_and_for_each_iteration(go, loopdev, server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\nNo discount on gift cards\n"))
    named = fenced(RIGHT.replace("must not be", "cannot be"))
    ran = go("--gate", FEATURE, code=[fenced(RIGHT), named], writer="no")
    assert (ran.code, ran.json["outcome"], dict(go.script.asked)) == (1, "needs_input", {"design": 2})
    assert ("gift cards" in go.script.prompts["design"][1], CRITERIA[0]["text"] in ran.err) == (True, True)
    assert ran.json["next_command"].endswith("--approve")
    waiting = loopdev("resume", "--approve", "--json").json
    assert (waiting["outcome"], waiting["score"]["gate_pass"], waiting["iterations"]) == ("needs_input", False, 1)
    assert loopdev("resume", "--note", "Say cannot", "--json").json["iterations"] == 2
    assert "The user asks: Say cannot" in go.script.prompts["correct"][0]
    paid = len(server.requests)
    assert (loopdev("resume", "--approve").code, len(server.requests), loopdev("replay").code) == (0, paid, 0)


@pytest.mark.slow
def test_a_unit_that_the_coder_pushes_back_on_goes_to_the_planner(go):
    wrong = {**UNIT, "file": "src/shop/cart.py", "behaviour": "Take 20% off."}
    ran = go(
        *("--effort", "minimal", FEATURE),
        plan={**PLAN, **DESIGN, "units": [wrong]},
        code=["PUSH BACK: the tests want 10%, in another module.", fenced(RIGHT)],
        replan={"ruling": "It is right.", "units": [UNIT]},
    )
    assert (ran.code, ran.json["iterations"], "the tests want 10%" in go.script.prompts["replan"][0]) == (0, 1, True)
    assert ["PUSH BACK" in prompt for prompt in go.script.prompts["code"]] == [True, False]
    assert "It is right." in Path(ran.json["run_dir"], "FINAL_REPORT.md").read_text()


@pytest.mark.slow
def test_the_planner_may_drop_a_unit_whose_work_is_done(go):
    ran = go(
        *("--effort", "minimal", FEATURE),
        plan={**PLAN, **DESIGN, "units": [UNIT, {"file": "src/shop/cart.py", "behaviour": "Define shipping."}]},
        code=[fenced(RIGHT), "PUSH BACK: it is there."],
        replan={"ruling": "It is there.", "units": []},
    )
    assert (ran.code, go.script.asked["replan"], go.script.asked["code"]) == (0, 1, 2)


@pytest.mark.slow
def test_an_approval_that_lists_an_open_issue_is_none_until_a_review_resolves_it(go):
    def resolving(request):
        return {"findings": [], "resolved": ["O-" + request.text.partition("- O-")[2][:6]]}

    passed = verdicts(C1="PASS", C2="PASS")
    ran = go(
        *(FEATURE, "--patience", 3),
        code=[fenced(RIGHT.replace("must not", words)) for words in ("must not", "may not", "cannot")],
        writer="no",
        judge=[{**passed, "warnings": ["The rate is not documented"]}, passed],
        review=[{"findings": []}, {"findings": []}, resolving],
    )
    reports = [json.loads(Path(ran.json["run_dir"], f"report-{n}.json").read_text()) for n in (1, 2, 3)]
    assert (ran.code, ["not documented" in str(each["findings"]) for each in reports]) == (0, [True, True, False])


@pytest.mark.slow
def test_the_scope_is_held_to_but_for_a_new_module_of_tests(go, loopdev, repo):
    outside = {**PLAN, **DESIGN, "units": [{**UNIT, "file": "src/shop/cart.py"}]}
    plans = [outside, {**PLAN, **DESIGN, "test_file": "tests/test_cart.py"}, {**PLAN, **DESIGN}]
    assert go("--scope", "./src/shop/d*.py", "--plan-only", "--effort", "minimal", FEATURE, plan=plans).code == 0
    assert [prompt.count("is outside the scope") for prompt in go.script.prompts["plan"]] == [0, 1, 1]
    repo.write({"tests/test_discount.py": FEATURE_TESTS})
    assert loopdev(*QUICK, "--scope", "docs/", FEATURE).code == 2


def test_understanding_without_a_terminal_records_its_assumptions(loopdev, server):
    Path("notes.md").write_text("From 150.00 on.")
    server.answer = script = Script(understand=UNDERSTOOD)
    ran = loopdev("understand", FEATURE, "--context", "notes.md", "--budget", 0, "--json")
    text = Path("SHARED_UNDERSTANDING.md").read_text()
    assert (ran.code, ran.json["outcome"], ran.json["score"], len(server.requests)) == (0, "planned", None, 1)
    assert ("From 150.00 on." in script.prompts["understand"][0], "Assumed: 100" in text, " <b>" in text) == (
        True,
        True,
        False,
    )
    assert (loopdev("understand", FEATURE).code, len(server.requests)) == (2, 1)


@pytest.mark.slow
def test_understanding_asks_and_keeps_the_answer_though_the_provider_then_fails(loopdev, repo, server):
    server.answer = Script(understand=[UNDERSTOOD, Reply("gone", status=400)])
    code, shown = on_a_terminal("understand", "Free shipping from less", "--budget", 0, typing=["From 150"])
    assert (code, "Answer: From 150" in Path("SHARED_UNDERSTANDING.md").read_text()) == (3, True), shown
    server.answer = script = Script(understand={**UNDERSTOOD, "requirements": ["It starts at 150"], "questions": []})
    ran = loopdev("resume", "--json")
    (prompt,) = script.prompts["understand"]
    assert (ran.code, "Answer: From 150" in prompt, "def shipping" in prompt) == (0, True, True)
    assert "It starts at 150" in Path(ran.json["output"]).read_text()
    asked, replayed = len(server.requests), loopdev("replay", "--json").json
    assert (replayed["reproduced"], len(replayed["replayed"]), len(server.requests)) == (True, 2, asked)


@pytest.mark.slow
def test_variables_reach_the_tests_and_no_prompt_log_or_commit(loopdev, repo, server, tmp_path):
    value = made_up("db-", 9).lower()
    (tmp_path / "vars").write_text(f"SHOP_DATABASE={value}\n")
    asking = "\n\ndef test_it():\n    assert discounted(10000) == 9000, os.environ['SHOP_DATABASE']\n"
    asking += "    assert len(os.environ['SHOP_DATABASE']) == 12\n"
    repo.write({"tests/test_discount.py": f"import os\n\n{FEATURE_TESTS}{asking}"})
    server.answer = Script(code=[*[fenced(OFF_BY_ONE)] * 4, fenced(RIGHT)])
    ran = loopdev(*QUICK, "--env", tmp_path / "vars", "-v", FEATURE)
    sent = "".join(request.text for request in server.requests)
    stored = "".join(path.read_text() for path in repo.root.glob(".loopdev/runs/*/*"))
    assert (ran.code, "SHOP_DATABASE" in sent, "[loopdev:redacted]" in stored) == (0, True, True)
    assert value not in sent + stored + ran.out + ran.err + repo.git("log", "--all", "-p")
    (tmp_path / "vars").write_text("A=1\n\nno name\n")
    assert "line 3 of" in loopdev("check", "--base", "main", "--env", tmp_path / "vars").err
