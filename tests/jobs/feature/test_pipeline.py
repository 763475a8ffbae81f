"""The whole pipeline with real git, pytest and scanners. Only the models are scripted, at the socket."""

import json
from pathlib import Path

import pytest

from loopdev.ledger.folder import VIEWS
from tests.support.repo import CART, CART_TESTS, FEATURE_TESTS, OFF_BY_ONE, RIGHT, WRONG, made_up
from tests.support.script import CRITERIA, DESIGN, FEATURE, PLAN, UNIT, Script, fenced, verdicts
from tests.support.standin import Reply

FILE, TESTS = "src/shop/discount.py", "tests/test_discount.py"
GIVEN = ("--tests", TESTS, "--files", FILE)
MINIMAL = ("--effort", "minimal")
INSECURE = RIGHT + "\n\ndef apply_rule(rule):\n    return eval(rule)\n"


@pytest.fixture
def go(loopdev, repo, server):
    """Run a feature for $0, and hold every run to the promise that the checkout is left alone."""

    def run(script, *flags, budget=0):
        server.answer = script
        if "--tests" in flags:
            repo.write({TESTS: FEATURE_TESTS})
        before = repo.state()
        ran = loopdev("--budget", budget, *flags, "--json", FEATURE)
        assert repo.state() == before
        assert "loopdev failed" not in ran.out, Path(ran.json["run_dir"], "run.log").read_text()
        assert server.bill <= ran.json["spent_usd"] + 1e-9 <= budget + 1e-9
        return ran

    return run


def on_branch(repo, ran, path):
    return repo.git("show", f"{ran.json['branch']}:{path}")


def test_the_full_pipeline_ends_on_a_reviewed_branch(go, repo, server):
    repo.commit({"AGENTS.md": "Money is always in cents."})
    script = Script()
    ran = go(script, "--depth", "full", budget=2)
    assert (ran.code, ran.json["outcome"], ran.json["branch"]) == (
        0,
        "ready",
        "feat/orders-of-100-00-or-more-get-ten-percent-off",
    )
    assert [request.body["model"].split("-")[-3:][0] for request in server.requests] == [
        *("fable", "opus", "sonnet", "ornith:9b", "ornith:9b", "sonnet", "fable")
    ]
    assert ran.json["spent_usd"] == pytest.approx(server.bill)
    assert ran.err.index("paid for by the API key") < ran.err.index("Design")
    assert all("Money is always in cents." in script.prompts[stage][0] for stage in ("design", "plan"))
    assert repo.git("log", "--format=%s", f"main..{ran.json['branch']}").splitlines() == [
        *("Add a bulk discount", "Document the new code", "Implement: Add a bulk discount", "Test: Add a bulk discount")
    ]
    assert repo.git("diff", "--name-only", "main", ran.json["branch"]).split() == [FILE, TESTS]
    assert [mark["basis"] for mark in ran.json["scorecard"]] == ["1 test and the judge"] * 2
    assert all(Path(ran.json["run_dir"], view).read_text() for view in VIEWS)


@pytest.mark.parametrize(
    "replies",
    [
        [fenced(WRONG), fenced(OFF_BY_ONE), fenced(RIGHT)],
        ["What?", "", fenced(RIGHT)],
        [f"Sure! Here is the code:\n\n{fenced(RIGHT)}\n\nUse it like so:\n{fenced('print(discounted(5))' + chr(10))}"],
        [f"Let me try.\n{fenced(WRONG)}\nNo, that is wrong.\n</think>\n{fenced(RIGHT)}"],
    ],
    ids=["right on the third try", "nonsense twice", "chatter", "a draft in its thinking"],
)
@pytest.mark.slow
def test_a_local_coder_that_gets_there_ends_ready(go, repo, replies):
    script = Script(code=replies)
    ran = go(script, *MINIMAL, *GIVEN)
    assert (ran.code, ran.json["spent_usd"], script.asked) == (0, 0, {"code": len(replies)})
    assert (on_branch(repo, ran, FILE), on_branch(repo, ran, TESTS)) == (RIGHT, FEATURE_TESTS)
    assert "No model reviewed" in ran.json["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize("effort", ["minimal", "moderate"])
def test_a_coder_that_is_never_right_ends_plateau_with_its_best_attempt(go, repo, effort):
    script = Script(code=[fenced(WRONG), fenced(OFF_BY_ONE), fenced(WRONG)], correct="nonsense")
    ran = go(script, "--effort", effort, *GIVEN)
    assert (ran.code, ran.json["outcome"], ran.json["iterations"]) == (1, "plateau", 3)
    assert on_branch(repo, ran, FILE) == OFF_BY_ONE
    assert ran.json["scorecard"][0]["state"] == "not met"
    assert not script.asked.keys() & {"review", "judge"}


@pytest.mark.slow
def test_minimal_effort_plans_and_tests_and_asks_nobody_else(go):
    script = Script()
    assert (go(script, *MINIMAL).code, script.asked) == (0, {"plan": 1, "tests": 1, "code": 1})


@pytest.mark.slow
def test_the_coder_climbs_its_ladder(go, server):
    script = Script(code=lambda request: fenced(RIGHT if "sonnet" in request.body["model"] else WRONG))
    assert go(script, *MINIMAL, *GIVEN, budget=2).code == 0
    models = [request.body["model"] for request in server.requests]
    assert list(dict.fromkeys(models)) == ["ornith:9b", "claude-haiku-5-5", "claude-sonnet-5-6"]
    assert "assert 1 == 9999" in server.requests[-1].text


@pytest.mark.slow
def test_insecure_code_is_repaired_and_a_leak_is_never_stored(go, repo):
    token = made_up("ghp_", 36)
    repaired = INSECURE.replace("eval(rule)", "int(rule)")
    script = Script(code=[fenced(f'KEY = "{token}"\n{RIGHT}'), fenced(INSECURE), fenced(repaired)])
    ran = go(script, *MINIMAL, *GIVEN)
    assert (ran.code, ran.json["iterations"], on_branch(repo, ran, FILE)) == (0, 1, repaired)
    assert "code-injection" in script.prompts["code"][-1]
    assert not any(token in file.read_text() for file in Path(ran.json["run_dir"]).iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    "answers",
    [{"review": "LGTM"}, {"review": Reply("down", status=404)}, {"judge": "PASS"}, {"judge": verdicts(C1="PASS")}],
    ids=["review", "provider", "judge", "a missing verdict"],
)
def test_a_reply_that_cannot_be_read_is_never_a_pass(go, repo, answers):
    script = Script(**answers, writer="no")
    ran = go(script, *GIVEN)
    assert (ran.code, ran.json["outcome"], ran.json["score"]["gate_pass"]) == (3, "not_verified", False)
    assert 1 <= script.asked[next(iter(answers))] <= 3
    assert on_branch(repo, ran, FILE) == RIGHT


@pytest.mark.slow
def test_findings_of_the_review_and_the_judge_become_units(go, repo):
    flaw = {
        "lens": "correctness",
        "severity": "high",
        "file": FILE,
        "quote": "if total < 0:",
        "problem": "Floats pass.",
    }
    invented = {**flaw, "severity": "CRITICAL", "quote": "os.system(total)"}
    second, third = RIGHT.replace("must not be", "is never"), RIGHT.replace("must not be", "cannot be")
    script = Script(
        code=[fenced(RIGHT), fenced(second), fenced(third)],
        writer=fenced(WRONG),
        review=[{"findings": [flaw, invented]}, {"findings": [invented]}],
        judge=[verdicts(C1="REVISE", C2="PASS"), verdicts(C1="PASS", C2="PASS")],
    )
    ran = go(script, *GIVEN)
    assert (ran.code, ran.json["iterations"], on_branch(repo, ran, FILE)) == (0, 3, third)
    assert "Floats pass." in script.prompts["correct"][0]
    assert "Floats pass." in script.prompts["review"][1]
    assert "REVISE on C1" in script.prompts["correct"][1]


@pytest.mark.slow
def test_a_tree_is_reviewed_once(go):
    flaw = {"lens": "security", "severity": "HIGH", "file": FILE, "quote": "if total < 0:", "problem": "Unsafe."}
    script = Script(review={"findings": [flaw]}, writer="no")
    ran = go(script, *GIVEN)
    assert (ran.json["outcome"], script.asked["review"], script.asked["judge"]) == ("plateau", 1, 0)


def test_generated_tests_must_fail_on_the_base_for_the_right_reason(go):
    def tests(body):
        return f"C1: test_new\n{fenced('def test_new():' + chr(10) + body)}"

    script = Script(
        tests=[
            tests("    assert 1 + 1 == 2\n"),
            tests("    from shop.cart import typo\n    assert typo\n"),
            tests("    pass\n"),
        ]
    )
    ran = go(script, *MINIMAL)
    assert (ran.code, ran.json["branch"], script.asked["code"]) == (3, None, 0)
    assert "already pass" in script.prompts["tests"][1]
    assert "a mistake of its own" in script.prompts["tests"][2]
    assert "asserts nothing" in ran.json["reason"]


@pytest.mark.slow
def test_a_correction_of_the_tests_can_delete_a_line(go, repo):
    name, line = f"{TESTS}::test_threshold_is_inclusive", "    assert discounted(1) == 2\n"
    header = "def test_threshold_is_inclusive():\n"
    script = Script(
        tests=[
            "C1: test_threshold_is_inclusive\n" + fenced(FEATURE_TESTS.replace(header, header + line)),
            f"<<<<<<< SEARCH\n{line}=======\n>>>>>>> REPLACE\n",
        ],
        correct={"cause": "The test is wrong.", "test_changes": [{"id": name, "reason": "1 stays 1."}]},
        judge=verdicts(C1="PASS", C2="PASS", **{"tests-changed": "PASS"}),
    )
    ran = go(script)
    assert (ran.code, on_branch(repo, ran, TESTS)) == (0, FEATURE_TESTS)
    assert ["<<<<<<< SEARCH" in each for each in script.prompts["tests"]] == [False, True]


@pytest.mark.slow
def test_a_wrong_generated_test_is_corrected_and_shown_to_the_judge(go, repo):
    name = f"{TESTS}::test_threshold_is_inclusive"
    script = Script(
        tests=[
            "C1: test_threshold_is_inclusive\n" + fenced(FEATURE_TESTS.replace("== 9000", "== 9001")),
            fenced(FEATURE_TESTS),
        ],
        correct={"cause": "The test is wrong.", "test_changes": [{"id": name, "reason": "10% of 10000 is 1000."}]},
        judge=verdicts(C1="PASS", C2="PASS", **{"tests-changed": "PASS"}),
    )
    ran = go(script)
    assert (ran.code, on_branch(repo, ran, TESTS), ran.json["test_changes"][0]["id"]) == (0, FEATURE_TESTS, name)
    assert "10% of 10000 is 1000." in script.prompts["judge"][0]


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["plan", "correct"])
@pytest.mark.parametrize(
    ("file", "name", "helper", "use"),
    [
        ("tests/test_cart.py", "FEE", "FEE = 499\n", "():\n    assert shipping(4999) == FEE"),
        (
            "tests/conftest.py",
            "fee",
            "import pytest\n\n\n@pytest.fixture\ndef fee():\n    return 499\n",
            "(fee):\n    assert shipping(4999) == fee",
        ),
    ],
    ids=["a constant", "a fixture"],
)
def test_a_helper_of_the_tests_can_be_ruled_on(go, loopdev, repo, stage, file, name, helper, use):
    files = {"tests/test_cart.py": CART_TESTS.replace("():\n    assert shipping(4999) == 499", use)}
    repo.commit(files | {file: f"{files.get(file, '')}\n\n{helper}".lstrip()})
    ruling = {"test_changes": [{"id": f"{file}::{name}", "reason": "It costs 599 now."}]}
    unit = {"file": "src/shop/cart.py", "definition": "shipping", "behaviour": "Charge 599."}
    new = "from shop.cart import shipping\n\n\ndef test_fee():\n    assert shipping(1) == 599\n"
    script = Script(
        plan={"units": [unit], "test_file": "tests/test_fee.py", **(ruling if stage == "plan" else {})},
        tests=["C1: test_fee\n" + fenced(new), fenced(helper), fenced(helper.replace("499", "599"))],
        code=fenced(CART.replace("499", "599")),
        correct={"cause": "The helper is out of date.", **ruling},
        judge=verdicts(C1="PASS", C2="PASS", **{"tests-changed": "PASS"}),
    )
    ran = go(script, "--depth", "full")
    assert (ran.code, "599" in on_branch(repo, ran, file)) == (0, True)
    assert "it is as it was" in script.prompts["tests"][2]
    assert f"{file}::{name}: It costs 599 now." in script.prompts["judge"][0]
    repo.commit({"README.md": "The base has moved on.\n"})
    assert loopdev("merge", "--yes", ran.json["run"]).code == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["src/shop/cart.py::shipping", "tests/test_cart.py::TestCart"])
def test_neither_source_nor_a_whole_class_is_a_helper(go, repo, name):
    repo.commit({"tests/test_cart.py": CART_TESTS + "\n\nclass TestCart:\n    def test_a(self):\n        assert [1]\n"})
    ran = go(Script(plan={**PLAN, **DESIGN, "test_changes": [{"id": name, "reason": "It changes."}]}), *MINIMAL)
    assert (ran.code, "is not one existing test function" in ran.json["reason"]) == (3, True)


@pytest.mark.slow
def test_a_plan_may_rule_on_a_docstring_and_a_new_test_may_only_forbid_warnings(go):
    ruling = {"id": "tests/test_cart.py::test_subtotal", "reason": "Say that it is before the discount."}
    old = 'def test_subtotal():\n    """Before the discount."""\n    assert subtotal([(250, 2), (100, 3)]) == 800\n'
    quiet = '@pytest.mark.filterwarnings("error")\ndef test_quiet():\n    discounted(1)\n'
    script = Script(
        plan={**PLAN, **DESIGN, "test_file": "tests/test_cart.py", "test_changes": [ruling]},
        tests="C1: test_threshold_is_inclusive\n" + fenced(f"{FEATURE_TESTS}\n\n{quiet}\n\n{old}"),
    )
    assert (go(script, *MINIMAL).code, script.asked["tests"]) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("fee", "code"), [("599", 0), ("598", 1)])
def test_a_rewritten_test_may_need_what_another_test_sets_up(go, repo, fee, code):
    old = "import sys\n\nfrom shop.cart import shipping\n\n\n"
    old += "def test_fee():\n    assert (shipping(1), 'wave' in sys.modules) == (499, True)\n"
    repo.commit({"tests/test_cart.py": old, "tests/test_a.py": "import wave\n\n\ndef test_a():\n    assert wave\n"})
    plan = {
        **DESIGN,
        "criteria": [CRITERIA[0]],
        "units": [{"file": "src/shop/cart.py", "definition": "shipping", "behaviour": "Charge 599."}],
        "test_file": "tests/test_cart.py",
        "test_changes": [{"id": "tests/test_cart.py::test_fee", "reason": "It costs 599 now."}],
    }
    script = Script(plan=plan, tests=fenced(old.replace("499", "599")), code=fenced(CART.replace("499", fee)))
    assert go(script, *MINIMAL).code == code


@pytest.mark.slow
@pytest.mark.parametrize(("first", "code"), [("1", 0), ("pytest.param(1, marks=pytest.mark.skip)", 1)])
def test_a_rewritten_test_keeps_its_expected_failures_and_gains_none(go, repo, first, code):
    old = "import pytest\n\nfrom shop.cart import shipping\n\n\n"
    old += "@pytest.mark.parametrize('total', [1, 2, pytest.param(5000, marks=pytest.mark.xfail)])\n"
    old += "def test_fee(total):\n    assert shipping(total) == 499\n"
    repo.commit({"tests/test_cart.py": old})
    plan = {
        **DESIGN,
        "criteria": [CRITERIA[0]],
        "units": [{"file": "src/shop/cart.py", "definition": "shipping", "behaviour": "Charge 599."}],
        "test_file": "tests/test_cart.py",
        "test_changes": [{"id": "tests/test_cart.py::test_fee", "reason": "It costs 599 now."}],
    }
    tests = fenced(old.replace("499", "599").replace("[1,", f"[{first},"))
    assert go(Script(plan=plan, tests=tests, code=fenced(CART.replace("499", "599"))), *MINIMAL).code == code


@pytest.mark.slow
def test_a_line_that_no_test_ran_gets_a_test_though_another_test_cannot_run_here(go, repo):
    repo.commit({"tests/test_tool.py": "import os\n\n\ndef test_tool():\n    assert os.stat('/absent/program')\n"})
    first, _, negative = FEATURE_TESTS.partition("def test_negative")
    script = Script(
        tests=[
            "C1: test_threshold_is_inclusive\n" + fenced(first),
            fenced(f"import pytest\ndef test_negative{negative}"),
        ],
        correct={"cause": "No test has a negative total.", "new_tests": "Give it a negative total."},
    )
    ran = go(script)
    assert (ran.json["outcome"], "no passing test ran src/shop/discount.py:" in script.prompts["correct"][0]) == (
        "ready",
        True,
    )


@pytest.mark.slow
def test_a_unit_may_find_that_its_import_has_gone_with_its_last_use(go, repo):
    repo.commit({FILE: "import math\n\n\ndef discounted(total):\n    return math.floor(total)\n"})
    units = [UNIT, {"file": FILE, "behaviour": "Delete the import of math."}]
    script = Script(plan={**PLAN, **DESIGN, "units": units}, code=[fenced(RIGHT), "NO CHANGE"])
    assert (go(script, *MINIMAL).code, script.asked["code"]) == (0, 2)


@pytest.mark.slow
def test_the_plan_can_rule_that_an_old_test_changes(go, repo):
    name = "tests/test_cart.py::test_small_orders_pay_for_shipping"
    plan = {
        "title": "Raise the price of shipping",
        "criteria": [CRITERIA[0]],
        "units": [{"file": "src/shop/cart.py", "definition": "shipping", "behaviour": "Charge 599."}],
        "test_file": "tests/test_cart.py",
        "test_changes": [{"id": name, "reason": "It costs 599 now."}],
    }
    tests = CART_TESTS.replace("== 499", "== 599")
    script = Script(
        plan=plan, tests=[fenced(tests.replace("800", "801")), fenced(tests)], code=fenced(CART.replace("499", "599"))
    )
    ran = go(script, *MINIMAL)
    assert (ran.code, on_branch(repo, ran, "tests/test_cart.py")) == (0, tests)
    assert "test_subtotal already exists" in script.prompts["tests"][1]
    assert name in Path(ran.json["run_dir"], "FINAL_REPORT.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "outcome"),
    [(fenced(CART.replace("0 if total >= 5000 else 499", "499 * (total < 5000)")), "ready"), ("Done!", "plateau")],
)
def test_a_refactor_needs_no_failing_test_but_must_be_written(go, code, outcome):
    unit = {"file": "src/shop/cart.py", "definition": "shipping", "behaviour": "Without a conditional."}
    script = Script(plan={"title": "Tidy", "criteria": [CRITERIA[1]], "units": [unit]}, code=code)
    assert (go(script, *MINIMAL).json["outcome"], script.asked["tests"]) == (outcome, 0)


def test_a_plan_cannot_reach_outside_or_touch_settings(go):
    plans = [{**PLAN, "units": [{**UNIT, "file": file}]} for file in ("../x.py", "tests/conftest.py", "CLAUDE.md")]
    script = Script(plan=plans)
    ran = go(script)
    assert (ran.code, script.asked["plan"], script.asked["code"]) == (3, 3, 0)


@pytest.mark.slow
def test_a_dependency_is_declared_by_the_driver_and_must_be_audited(go, repo):
    script = Script(plan={**Script().answers["plan"], "dependencies": ["packaging>=22"]})
    ran = go(script, *MINIMAL)
    assert 'dependencies = ["packaging>=22"]' in on_branch(repo, ran, "pyproject.toml")
    assert (ran.code, ran.json["iterations"], "advisory service" in ran.json["reason"]) == (3, 1, True)


@pytest.mark.slow
def test_a_large_project_is_located_and_a_stage_may_look_things_up_twice(go, repo):
    filler = "".join(
        f'def helper_{n}(value):\n    """Helper {n}."""\n    return value + {n}\n\n\n' for n in range(2500)
    )
    repo.commit({"src/shop/cart.py": f"{CART}\n\n{filler}"})
    need = {"need": {"definitions": ["helper_7"], "searches": ["value + 1234"]}}
    script = Script(
        locate_files={"files": ["src/shop/cart.py", "invented.py"]},
        locate_definitions={"definitions": ["src/shop/cart.py::shipping"]},
        design=[need, need, need, DESIGN],
        plan="nonsense",
    )
    go(script, "--depth", "full", budget=2)
    first, second, _, last = script.prompts["design"]
    assert "total >= 5000" in first
    assert "def test_shipping_is_free_from_5000" in script.prompts["plan"][0]
    assert len(first) < 20_000
    assert "return value + 7\n" in second
    assert "in helper_1234" in second
    assert "no look-up is left" in last


@pytest.mark.slow
def test_maximum_effort_adds_a_test_for_a_mutant_that_lived(go, repo):
    stronger = "def test_zero_is_allowed():\n    assert discounted(0) == 0\n"
    script = Script(tests=[Script().answers["tests"], fenced(stronger.replace("0", "7")), fenced(stronger)])
    ran = go(script, "--effort", "maximum")
    assert "`total < 0` becoming `total <= 0`" in script.prompts["tests"][1]
    assert "still pass" in script.prompts["tests"][2]
    assert (ran.code, ran.json["score"]["aggregate"], on_branch(repo, ran, TESTS)) == (
        0,
        100,
        f"{FEATURE_TESTS}\n\n{stronger}",
    )


def test_an_interrupted_run_keeps_its_attempt(go, repo, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr("loopdev.reviewers.gate.Gate.report", interrupt)
    ran = go(Script(), *MINIMAL, *GIVEN)
    assert (ran.code, ran.json["outcome"], on_branch(repo, ran, FILE)) == (130, "interrupted", RIGHT)


@pytest.mark.slow
def test_an_existing_branch_is_left_alone_and_text_stays_text(loopdev, repo, server):
    repo.git("branch", "feat/img-src-x-touch-pwned")
    repo.write({TESTS: FEATURE_TESTS})
    server.answer = Script()
    ran = loopdev("--budget", 0, *MINIMAL, *GIVEN, "--no-merge-pr", "<img src=x> | $(touch pwned)")
    assert "Branch  feat/img-src-x-touch-pwned-2" in ran.out
    assert repo.git("rev-parse", "feat/img-src-x-touch-pwned") == repo.git("rev-parse", "main")
    (folder,) = (repo.root / ".loopdev/runs").iterdir()
    assert "&lt;img src=x> \\| $(touch pwned)" in (folder / "FINAL_REPORT.md").read_text()
    assert json.loads((folder / "report-1.json").read_text())["format"] == 1


@pytest.mark.slow
def test_the_style_of_the_users_own_tests_cannot_block_a_run(go, repo):
    repo.commit({"ruff.toml": 'lint.select = ["D103"]\n'})
    ran = go(Script(code=Script().answers["writer"]), *MINIMAL, *GIVEN)
    assert (ran.code, ran.json["score"]["counts"]["LOW"]) == (0, 4)


@pytest.mark.slow
def test_a_fresh_start_cannot_drop_the_planned_work(go):
    """The draft breaks a test and a helper. Mending the helper on the base's file would be green, and no refactor."""
    unit = {"file": "src/shop/cart.py", "definition": "shipping", "behaviour": "Without a conditional."}
    draft = fenced("def shipping(total):\n    return 1\n\n\ndef helper():\n    return undefined\n")
    helper = ["nonsense", fenced("def helper():\n    return 1\n")]

    def coder(request):
        return (helper.pop(0) if helper else "nonsense") if "write `helper`" in request.text else draft

    script = Script(plan={"title": "Tidy", "criteria": [CRITERIA[1]], "units": [unit]}, code=coder)
    assert go(script, *MINIMAL, "--max-iters", 1).json["outcome"] == "max_iters"
