import json
import re
from pathlib import Path

import pytest

import loopdev as api
from tests.support.loops import BROKEN, FAIL, LOOP, MEND, PASS, TESTS, edit, write
from tests.support.repo import CART, made_up
from tests.support.script import Script
from tests.support.standin import Reply

CODE, MEMORY = Path("src/shop/cart.py"), Path(".loopflow/memory/mend.md")
THEIRS = "# Loop memory: mend\n\n## Run 2026-06-01T08:00:00.000Z\n- Outcome: success\n\n### Notes\nCafé\n"
ONLY_FIX = LOOP.partition("  - id: verify")[0]


def test_a_failed_gate_starts_again_with_its_feedback_and_the_checkout_can_be_restored(looping, loopdev, repo):
    repo.write({MEMORY: THEIRS.replace("\n", "\r\n"), "mine.txt": "not committed"})
    head, fix = (
        repo.git("rev-parse", "HEAD"),
        [f"<run>{TESTS}</run>", "I only looked.", MEND, write("new/a.txt", "a\n"), "Mended."],
    )
    ran = looping(fix=fix, verify=[FAIL, "<run>git diff</run>", PASS])
    assert (ran.code, ran.json["iterations"], ran.json["score"], ran.json["branch"]) == (0, 2, None, None), ran.err
    assert (CODE.read_text(), repo.git("rev-parse", "HEAD"), repo.git("diff", "--cached")) == (CART, head, "")
    fixes, checks = looping.script.prompts["fix"], looping.script.prompts["verify"]
    assert ("Café" in fixes[0], "1 failed" in fixes[1], "still wrong" in fixes[2]) == (True, True, True)
    assert ("I only looked." in checks[0], "+not committed" in checks[2]) == (True, True)
    assert any("Only a model's verdict" in note for note in ran.json["notes"])
    section = r"\n## Run \S+Z\n- Outcome: success \(iterations used: 2\)\n"
    section += r"- Cost: \$0.00\n- Steps: fix ✓, verify ✓\n\n### Notes\nMended.\n"
    assert re.fullmatch(re.escape(THEIRS) + section, MEMORY.read_text())
    assert b"\n" not in MEMORY.read_bytes().replace(b"\r\n", b"")

    shown = loopdev("show", "--step", "fix").out
    assert all(text in shown for text in ("iteration 2", "Mend the tests.", "> run python", "1 failed", "Mended."))
    assert "Did you mean 'fix'?" in loopdev("show", "--step", "fx").err
    assert "+    return 0 if total &gt;= 5000" in Path(loopdev("show", "--html").out.strip()).read_text()
    assert loopdev("replay").code == 0

    repo.write({"new/a.txt": "my own since"})
    assert (loopdev("loop", "restore").code, CODE.read_text()) == (2, CART)
    repo.write({"new/a.txt": "a\n"})
    assert loopdev("loop", "restore", "--json").json["restored"] == ["new/a.txt", str(CODE)]
    assert (CODE.read_text(), Path("new").exists(), Path("mine.txt").exists()) == (BROKEN, False, True)


@pytest.mark.parametrize(
    "verdict",
    [
        "VERDICT: PASS only if the tests pass",
        "VERDICT: PASS\nBut see above.",
        "Looks good.",
        "**VERDICT: PASS**",
        "<list></list>\nVERDICT: PASS",
    ],
)
def test_a_hedged_or_missing_verdict_fails(looping, verdict):
    ran = looping("-i", 1, loop=LOOP + "    max_turns: 2\n", verify=verdict)
    assert (ran.code, ran.json["outcome"], "gate-exhausted" in MEMORY.read_text()) == (1, "max_iters", True)


def test_a_gate_cannot_edit_by_any_means(looping):
    cheat = f"{MEND}\n<run>sed -i 's/> 5000/>= 5000/' {CODE}</run>\n<run>{TESTS}</run>"
    ran = looping(loop=LOOP + "    allowed_tools: [Edit, Bash]\n", fix="Nothing to do.", verify=[cheat, PASS])
    assert (CODE.read_text(), ran.json["diff"], "1 failed" in looping.script.prompts["verify"][1]) == (
        BROKEN,
        None,
        True,
    )


def test_with_a_worktree_the_work_is_on_a_branch_also_from_a_detached_head(looping, repo):
    repo.git("switch", "--detach")
    ran = looping(loop=LOOP + "worktree: true\n")
    assert (ran.code, CODE.read_text(), repo.git("show", f"loop/mend:{CODE}")) == (0, BROKEN, CART)


def test_advice_takes_a_loops_branch_further(looping, loopdev, repo, server):
    assert looping("-i", 1, loop=LOOP + "worktree: true\n", verify=FAIL).code == 1
    server.answer = again = Script(fix=[write("a.txt", "a\n"), "Added."], verify=PASS)
    assert (loopdev("resume", "--note", "Add a file").code, repo.git("show", "loop/mend:a.txt")) == (0, "a\n")
    assert ["Add a file" in again.prompts[step][0] for step in ("fix", "verify")] == [True, False]


def test_an_edit_of_the_users_during_the_run_is_never_overwritten(looping, loopdev, repo, server):
    def meanwhile(request):
        repo.write({CODE: "mine"})
        return PASS

    ran = looping(verify=meanwhile)
    assert (ran.code, ran.json["outcome"], CODE.read_text()) == (1, "needs_input", "mine")
    repo.write({CODE: BROKEN})
    assert (loopdev("resume").code, CODE.read_text(), len(server.requests)) == (0, CART, 3)


def test_a_command_decides_whatever_the_model_says_and_each_failure_climbs_the_ladder(looping, server):
    loop = ONLY_FIX + f"    model: [ollama/ornith:9b, ollama/qwen3.5:9b]\n  - id: tests\n    run: {TESTS}\n"
    ran = looping(loop=loop, fix=["All done, and the tests pass.", MEND, "Mended."])
    assert [(step["id"], step["failure"]) for step in ran.json["steps"]][1::2] == [
        ("tests", "it exited 1"),
        ("tests", ""),
    ]
    assert [request.body["model"] for request in server.requests] == ["ornith:9b", "qwen3.5:9b", "qwen3.5:9b"]
    assert (ran.code, "1 failed" in server.requests[1].text, "verdict" in str(ran.json["notes"])) == (0, True, False)


def test_a_loop_of_commands_needs_no_model(looping, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "http://127.0.0.1:1")
    steps = "[{id: a, run: touch a; false, gate: false}, {id: b, run: touch b, gate: true}, {id: c, run: touch c}]"
    ran = looping(loop=f"name: mend\nsteps: {steps}")
    assert (ran.code, [Path(name).exists() for name in "abc"]) == (0, [True, False, True])
    assert looping(loop="name: mend\nsteps: [{id: a, run: no-such-program}]").code == 3


def test_loopdevs_own_gate_refuses_a_weakened_test(looping):
    gutted = edit("tests/test_cart.py", "    assert shipping(4999) == 499", "    assert True")
    undone = edit("tests/test_cart.py", "    assert True", "    assert shipping(4999) == 499")
    ran = looping(loop=ONLY_FIX + "check: true\n", fix=[gutted, "Done.", f"{undone}\n{MEND}", "Done."])
    assert (ran.code, ran.json["iterations"], ran.json["score"]["aggregate"]) == (0, 2, 100), ran.err
    assert "test_small_orders_pay_for_shipping" in looping.script.prompts["fix"][2].partition("Why the last")[2]


def test_a_step_that_never_ends_stops_at_its_limit_and_is_no_success(looping, server):
    ran = looping("-i", 1, loop=ONLY_FIX + "    max_turns: 3\n", fix="<list>src</list>")
    assert (ran.code, len(server.requests), "No turn is left" in server.requests[-1].text) == (1, 3, True)


def test_a_provider_that_cannot_run_is_3_and_resume_buys_nothing_twice(looping, loopdev, server, no_backoff):
    ran = looping(verify=Reply("gone", status=400))
    assert (ran.code, CODE.read_text(), "Outcome: error" in MEMORY.read_text()) == (3, CART, True)
    server.answer = again = Script(verify=PASS)
    assert (loopdev("resume").code, dict(again.asked), CODE.read_text()) == (0, {"verify": 1}, CART)


@pytest.mark.slow
@pytest.mark.parametrize("cap", [0.05, 0.4, 1])
def test_the_cap_holds_against_a_step_that_goes_on_for_ever(looping, server, cap):
    endless = Reply("<read>tests/test_cart.py</read>", fill=True)
    ran = looping("-b", cap, *["--model", "all=claude/sonnet"] * (cap > 0.1), fix=endless, verify=FAIL)
    assert (ran.json["outcome"], 0 < server.bill <= ran.json["spent_usd"] + 1e-9 <= cap + 1e-9) == ("budget", True)


@pytest.mark.slow
def test_a_report_that_git_ignores_is_seen_and_replaced_by_the_next_run(looping, repo):
    repo.commit({".gitignore": ".loopflow/\n"})
    for text in ("first\n", "second\n"):
        ran = looping(loop=ONLY_FIX, fix=[f"<read>.loopflow/r.md</read>\n{write('.loopflow/r.md', text)}", "Written."])
        assert (ran.code, Path(".loopflow/r.md").read_text(), "no gate" in str(ran.json["notes"])) == (0, text, True)
    assert "first" in looping.script.prompts["fix"][1]


def test_variables_reach_commands_and_nothing_else(looping, repo, server, tmp_path):
    value, hook = made_up("", 9).lower() + "-eu", tmp_path / "result.json"
    (tmp_path / "vars").write_text(f"\ufeff# ours\r\nexport REGION='{value}'\r\nDEBUG=1\r\n")
    flags = "--env", tmp_path / "vars", "--on-finish", f"cat > '{hook}'; exit 9"
    ran = looping(*flags, fix=["<run>echo ${#REGION}:$DEBUG:$REGION | tee leak.txt</run>", "Done."])
    assert (ran.code, "12:1:[loopdev:redacted]" in server.requests[1].text, Path("leak.txt").exists()) == (
        0,
        True,
        False,
    )
    stored = "".join(path.read_text() for path in repo.root.glob(".loopdev/runs/*/*"))
    assert value not in stored + ran.out + ran.err + repo.git("log", "--all", "-p")
    assert (json.loads(hook.read_text()), "should a test print one: DEBUG" in ran.err) == (ran.json, True)


def test_a_dry_run_shows_each_prompt_and_does_nothing(looping, repo, server):
    ran = looping("--dry-run", "-b", 2, loop=LOOP + "  - id: touch\n    run: touch a\n")
    assert [each["role"] for each in ran.json["prompts"]] == ["step:fix", "gate:verify"]
    assert ran.json["routing"] == {"step:fix": ["claude/claude-sonnet-5-6"], "gate:verify": ["claude/claude-opus-5-6"]}
    assert (ran.code, server.requests, repo.git("for-each-ref", "refs/loopdev")) == (0, [], "")
    assert not any(Path(name).exists() for name in ("a", MEMORY, ".loopdev"))


@pytest.mark.slow
def test_a_loops_file_cannot_raise_the_users_cap(loopdev, repo, server, user_settings):
    repo.write({".loopflow/loops/mend.yaml": LOOP})
    for own, flags, cap in ((0.5, (), 0.5), (5, (), 2), (0.5, ("-b", 3), 3)):
        user_settings(f"budget = {own}")
        assert loopdev("loop", "run", "mend", "--dry-run", "--json", *flags).json["budget_usd"] == cap


@pytest.mark.slow
def test_a_flag_wins_over_the_file_and_the_file_over_the_settings(looping, user_settings):
    user_settings('[models]\nall = "claude/haiku"')

    def models(*flags):
        ran = looping("--dry-run", "-b", 2, *flags, loop=LOOP + "    model: opus\n")
        return [ladder[0].split("-")[1] for ladder in ran.json["routing"].values()]

    assert (models(), models("--model", "gate=claude/fable")) == (["haiku", "opus"], ["haiku", "fable"])
    assert models("--model", "all=claude/sonnet", "--model", "step:fix=claude/opus") == ["opus", "sonnet"]
    assert "Did you mean 'step:fix'?" in looping("--model", "step:fx=claude/opus").err


@pytest.mark.parametrize("memory", ["CLAUDE.md", "link.md", "src"])
def test_the_memory_cannot_be_aimed_at_another_file(looping, repo, tmp_path, memory):
    (repo.root / "link.md").symlink_to(tmp_path / "outside")
    assert (looping(loop=LOOP + f"memory: {memory}\n").code, (tmp_path / "outside").exists()) == (2, False)


def test_the_api_loads_and_runs_a_loop(repo, server, monkeypatch, tmp_path):
    repo.commit({CODE: BROKEN, ".loopflow/loops/mend.yaml": LOOP})
    monkeypatch.chdir(tmp_path)
    server.answer = Script(fix=[MEND, "Mended."], verify=PASS)
    result = api.run_loop(api.load_loop("mend", repo=repo.root), budget=0)
    assert (result.outcome, result.outputs, result.score) == ("ready", {"fix": "Mended.", "verify": PASS}, None)
    assert (repo.root / CODE).read_text() == CART


@pytest.mark.slow
@pytest.mark.parametrize("check", [f"run: {TESTS}", "check: true"])
def test_a_check_is_taken_again_if_a_later_step_changed_the_code(looping, repo, check):
    repo.commit({CODE: CART})
    loop = f"name: mend\nsteps:\n  - id: tests\n    {check}\n  - id: tidy\n    run: sed -i 's/>=/>/' {CODE}\n"
    ran = looping("-i", 1, loop=loop)
    assert (ran.code, [step["id"] for step in ran.json["steps"] if step["failure"]]) == (1, ["tests-again"])
