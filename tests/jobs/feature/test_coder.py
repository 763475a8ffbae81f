"""What the coder is sent, and in what order, in whole runs."""

import json
import re
from itertools import groupby
from pathlib import Path

import pytest

from tests.support import child
from tests.support.repo import CART, FEATURE_TESTS, OFF_BY_ONE, RIGHT, WRONG
from tests.support.script import CRITERIA, DESIGN, FEATURE, PLAN, UNIT, Script, fenced, stage_of
from tests.support.standin import Reply

FILE, TESTS = "src/shop/discount.py", "tests/test_discount.py"
FILLER = "".join(f'def rule_{n}(total):\n    """Rule {n}."""\n    return total + {n}\n\n\n' for n in range(1000))
DOCSTRING = (
    '    """The total to pay.\n\n' + "    There is much to say about totals.\n" * 400 + '    Never any less.\n    """\n'
)


def branch_file(repo, ran, path=FILE):
    return repo.git("show", f"{ran.json['branch']}:{path}")


def replacing(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


@pytest.fixture
def small_window(server, monkeypatch):
    """Answers as an Ollama does, which refuses what does not fit 8,192 tokens with room for the reply."""
    monkeypatch.setenv("LOOPDEV_OLLAMA_WINDOW", "8192")
    yield
    assert (
        max(
            len(request.text) // 3 + request.body["options"]["num_predict"]
            for request in server.requests
            if request.local
        )
        <= 8192
    )


@pytest.mark.parametrize(("planned", "turns"), [(False, 0), (True, 0), (True, 12)])
@pytest.mark.slow
def test_a_file_of_5000_lines_is_edited_in_a_small_window(
    loopdev, quick_run, repo, server, small_window, monkeypatch, planned, turns
):
    monkeypatch.setenv("LOOPDEV_CODER_TURNS", str(turns))

    def file(code):
        return FILLER + code.replace(":\n", f":\n{DOCSTRING}", 1)

    repo.commit({FILE: file("def discounted(total):\n    return rule_0(total)\n")})
    script = Script(
        code=[fenced(OFF_BY_ONE), fenced(RIGHT)], locate_files={"files": [FILE]}, locate_definitions={"definitions": []}
    )
    server.answer = script
    ran = loopdev("--budget", 2, "--effort", "minimal", "--json", FEATURE) if planned else quick_run(script=script)
    assert (ran.code, branch_file(repo, ran) == file(RIGHT), file(RIGHT).count("\n") > 5000) == (0, True, True)
    first, repair = script.prompts["code"]
    assert all(part in first for part in ("return rule_0(total)", "def rule_0", "test_threshold_is_inclusive"))
    assert ("much to say" in first, "rule_500" in first, len(first) < 3000) == (False, False, True)
    assert "How to act" in repair if turns else repair.startswith(first[: first.index(f"### {FILE}::discounted")])


@pytest.mark.slow
def test_an_oversized_definition_is_shown_in_parts_and_cannot_be_rewritten_unseen(quick_run, repo, small_window):
    steps = "".join(f"    total = total + {n} - {n}\n" for n in range(700))
    old = OFF_BY_ONE.replace("    return", f"{steps}    # the threshold\n    return") + steps.replace(
        "    total = total", "X = 0"
    )
    repo.commit({FILE: old})
    line = OFF_BY_ONE.splitlines()[-1]
    script = Script(code=[fenced(RIGHT), replacing(line, RIGHT.splitlines()[-1])])
    ran = quick_run(script=script, feature="The threshold of discounted() must be inclusive")
    assert (ran.code, branch_file(repo, ran) == old.replace("total > 1", "total >= 1")) == (0, True)
    assert (line in script.prompts["code"][0], "would lose code" in script.prompts["code"][1]) == (True, True)


@pytest.mark.slow
def test_words_come_last_so_that_each_local_model_is_loaded_once(loopdev, repo, server):
    repo.commit({FILE: WRONG.replace(":\n", f":\n{DOCSTRING}"), "CHANGELOG.md": "# Changes\n"})
    units = [
        {"file": "CHANGELOG.md", "behaviour": "Note it."},
        {**UNIT, "behaviour": "10% off. The docstring says so."},
    ]
    words = [replacing("# Changes", "# Changes\n- A discount."), replacing("    Never any less.", "    Less, in bulk.")]
    server.answer = Script(plan={**PLAN, "units": units}, code=[fenced(OFF_BY_ONE), fenced(RIGHT)], document=words)
    ran = loopdev("--budget", 2, "--depth", "full", "--model", "code=ollama/qwen3.5:9b", "--json", FEATURE)
    assert [model for model, _ in groupby(r.body["model"] for r in server.requests if r.local)] == [
        "qwen3.5:9b",
        "ornith:9b",
    ]
    wanted = RIGHT.replace(":\n", f":\n{DOCSTRING}", 1).replace("Never any less.", "Less, in bulk.")
    assert (ran.code, ran.json["iterations"], branch_file(repo, ran) == wanted) == (0, 1, True)
    assert "A discount" in branch_file(repo, ran, "CHANGELOG.md")
    assert not any("much to say" in prompt for prompt in server.answer.prompts["code"])


@pytest.mark.slow
def test_a_missing_import_costs_no_request_and_the_same_mistake_no_second_test_run(quick_run, repo):
    again = OFF_BY_ONE.replace("    return", "    # now it is right\n    return")
    script = Script(
        code=[fenced(OFF_BY_ONE), fenced(again), fenced(RIGHT.replace("total // 10", "math.floor(total / 10)"))]
    )
    ran = quick_run(script=script)
    steps = [each["key"].partition("/")[0] for each in child.events(ran.json["run_dir"]) if each["event"] == "stepped"]
    assert (ran.code, script.asked["code"], steps.count("quick"), steps.count("checks")) == (0, 3, 2, 1)
    assert branch_file(repo, ran).startswith("import math\n")


@pytest.mark.slow
def test_a_placeholder_is_continued_and_its_docstring_is_the_task(quick_run, repo, server):
    head = 'def discounted(total):\n    """Ten percent off. ' + "Really. " * 100 + '"""\n'
    repo.commit({FILE: f"{head}    raise NotImplementedError\n"})
    ran = quick_run(script=Script(code=RIGHT.partition("\n")[2].rstrip()), feature="Write discounted.")
    assert (ran.code, branch_file(repo, ran)) == (0, head + RIGHT.partition("\n")[2])
    assert server.requests[0].body["messages"][-1]["role"] == "assistant"
    assert "Really. Really." in server.requests[0].body["messages"][1]["content"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("docstring", "feature", "stays"),
    [
        ("Ten percent off.", "Write discounted, as its docstring says.", True),
        ("Ten percent off.", "Write discounted as described in the docstring.", True),
        ("Ten percent off.", "Write discounted, and update its docstring.", False),
        ("Ten percent off.", "Write discounted. Mention the threshold in the docstring.", False),
        ("TODO: not implemented.", "Write discounted.", False),
    ],
)
def test_a_placeholder_keeps_the_docstring_that_was_its_task(quick_run, repo, docstring, feature, stays):
    def documented(code, text):
        return code.replace("\n", f'\n    """{text}"""\n', 1)

    repo.commit({FILE: documented("def discounted(total):\n    raise NotImplementedError\n", docstring)})
    replies = [fenced(documented(OFF_BY_ONE, "Mine.")), fenced(documented(RIGHT, "Mine."))]
    ran = quick_run(script=Script(code=replies), feature=feature)
    assert (ran.code, branch_file(repo, ran)) == (0, documented(RIGHT, docstring if stays else "Mine."))


@pytest.mark.slow
def test_a_unit_about_the_modules_docstring_is_shown_it(loopdev, repo, server):
    repo.commit({FILE: f'"""Rules of pricing."""\n\n\n{FILLER[: FILLER.index("def rule_200")]}'})
    about = {"file": FILE, "behaviour": "In the module docstring, say that rule_7 is not the only one."}
    code = [fenced(RIGHT), replacing('"""Rules of pricing."""', '"""Rules of pricing, and a discount."""')]
    script = server.answer = Script(
        plan={**PLAN, "title": "Add it", "criteria": CRITERIA[:1], "units": [UNIT, about]},
        code=code,
        locate_files={"files": [FILE]},
        locate_definitions={"definitions": []},
    )
    assert loopdev("--budget", 0, "--effort", "minimal", FEATURE).code == 0
    assert "Rules of pricing." in script.prompts["code"][1]


@pytest.mark.slow
def test_a_model_that_repeats_itself_is_stopped_and_told(quick_run):
    script = Script(code=[Reply("```python\n" + "    total = total + 1\n" * 100, fault="stall"), fenced(RIGHT)])
    ran = quick_run(script=script)
    assert (ran.code, "repeating itself" in script.prompts["code"][1]) == (0, True)


@pytest.mark.slow
def test_a_plan_is_not_sent_what_the_design_passed_over_nor_a_review_what_it_has_read(loopdev, repo, server):
    repo.commit({"src/shop/tax.py": "def vat(total):\n    return total // 5\n"})
    flaw = {"lens": "correctness", "severity": "HIGH", "file": FILE, "quote": "if total < 0:", "problem": "Word it."}
    script = server.answer = Script(
        design={**DESIGN, "approach": "A new module, beside shipping()."},
        code=[fenced(RIGHT), fenced(RIGHT.replace("must not be", "cannot be"))],
        writer="no",
        review=[{"findings": [flaw]}, {"findings": []}],
    )
    assert loopdev("--budget", 2, "--json", FEATURE).code == 0
    (design,), (plan,), (first, second), (judge,) = (
        script.prompts[each] for each in ("design", "plan", "review", "judge")
    )
    assert ("def vat" in design, "def vat" in plan, CART in plan) == (True, False, True)
    a_test = re.findall("def test.*", FEATURE_TESTS)[0]
    assert (a_test in first, a_test in second, a_test in judge) == (True, False, True)
    assert "cannot be" in second and "Word it." in second


@pytest.mark.slow
def test_the_history_has_who_solved_what(quick_run, server, isolated):
    ran = quick_run("--budget", 1, script=Script(code=lambda request: fenced(WRONG if request.local else RIGHT)))
    (episode,) = json.loads(Path(isolated, f".local/share/loopdev/history/{ran.json['run']}.json").read_text())[
        "episodes"
    ]
    assert [(turn["model"], turn["right"]) for turn in episode["turns"]] == [
        ("ollama/ornith:9b", False),
        ("claude/claude-haiku-5-5", True),
    ]
    assert (episode["turns"][1]["usd"], episode["spared"][0]) == (
        pytest.approx(server.bill),
        "claude/claude-sonnet-5-6",
    )


@pytest.mark.slow
@pytest.mark.parametrize(("turns", "refusal"), [(0, "It could not be used:"), (12, "Not done:")])
def test_a_repair_hears_what_became_of_the_last_reply(quick_run, monkeypatch, turns, refusal):
    monkeypatch.setenv("LOOPDEV_CODER_TURNS", str(turns))
    shown = f"{WRONG}\n\nprint(discounted(5))\n"
    script = Script(code=[fenced(shown), fenced("def discounted(total)\n"), fenced(RIGHT)])
    assert quick_run(script=script).code == 0
    assert "left out: `print(discounted(5))`" in script.prompts["code"][1]
    assert f"{refusal} the code is not valid Python" in script.prompts["code"][2]


@pytest.mark.slow
def test_a_unit_that_an_earlier_reply_already_wrote_is_not_left_undone(loopdev, repo, server):
    helper = "def _tenth(total):\n    return total // 10\n"
    both = f"{helper}\n\n{RIGHT.replace('total // 10', '_tenth(total)')}"
    units = [UNIT, {"file": FILE, "definition": "_tenth", "behaviour": "A tenth."}]
    script = server.answer = Script(plan={**DESIGN, **PLAN, "units": units}, code=[fenced(both), fenced(helper)])
    ran = loopdev("--budget", 0, "--effort", "minimal", "--json", FEATURE)
    assert (ran.code, script.asked["code"], helper in branch_file(repo, ran)) == (0, 2, True)


@pytest.mark.slow
def test_a_coder_that_is_told_to_use_a_search_block_is_shown_one_and_not_prefilled(loopdev, repo, server):
    repo.commit({FILE: OFF_BY_ONE})
    without_its_check = "def discounted(total):\n    return total - total // 10 if total >= 10000 else total\n"
    server.answer = Script(
        plan={**PLAN, "units": [{**UNIT, "behaviour": "From 10000 on."}]},
        code=[fenced(without_its_check), fenced(RIGHT)],
    )
    assert loopdev("--budget", 2, FEATURE).code == 0
    asked = [each for each in server.requests if stage_of(each) == "code"]
    assert [(each.body["messages"][-1]["role"], "<<<<<<< SEARCH" in each.text) for each in asked] == [
        ("assistant", False),
        ("user", True),
    ]
