"""What the release 8307f8c left in a repository is still shown, resumed, replayed and merged.

scripts/make_samples.py made the samples with that release. Never make them again with later code.
"""

import json
from pathlib import Path

import pytest

from scripts.make_samples import NOTE, UNCOMMITTED, unpack
from tests.support import backlog
from tests.support.loops import BROKEN, PASS
from tests.support.prose import CLEAR, CLEARER, NOTES, VAGUE, prose, revising
from tests.support.repo import CART, FEATURE_TESTS, RIGHT
from tests.support.script import Script

SAMPLES = Path(__file__).parent / "samples/release-8307f8c"
SAID = json.loads((SAMPLES / "expected.json").read_text())
RUNS = [name for name in SAID if name != "queue"]
DOCUMENTED = RIGHT.replace(":\n", ':\n    """The total after any discount."""\n', 1)
BEFORE_THE_LOOP = {**UNCOMMITTED, "FIXED.md": None}
AFTER_THE_LOOP = {
    **UNCOMMITTED,
    "src/shop/cart.py": "# Not committed yet.\n" + CART,
    "NOTES.txt": "To do\r\nShipping is right\r\n",
    "FIXED.md": "The threshold.\n",
}


@pytest.fixture
def sample(tmp_path, monkeypatch, server):
    def enter(name):
        shop = unpack(SAMPLES / f"{name}.tar.xz", tmp_path / "my work")
        monkeypatch.chdir(shop.root)
        return shop

    return enter


@pytest.fixture
def passing(loopdev):
    def run(*args):
        ran = loopdev(*args, "--json")
        assert ran.code == 0, ran.out + ran.err
        return ran.json

    return run


@pytest.fixture
def resume(passing, server):
    """To its end, for what the release had spent and what the provider bills now."""

    def run(name, script, outcome="ready"):
        (ledger,) = Path(".loopdev/runs").glob("*/ledger.jsonl")
        recorded, server.answer = ledger.read_bytes(), script
        result = passing("resume")
        assert (result["run"], result["outcome"]) == (SAID[name]["run"], outcome)
        assert result["spent_usd"] == pytest.approx(SAID[name]["spent_usd"] + server.bill)
        assert ledger.read_bytes().startswith(recorded)
        return result

    return run


def like(said, result):
    """Later releases may add keys."""
    return {key: result[key] for key in said}


def files(names):
    return {name: Path(name).read_bytes().decode() if Path(name).exists() else None for name in names}


def assert_has_the_discount(shop):
    wanted = {"src/shop/discount.py": DOCUMENTED, "tests/test_discount.py": FEATURE_TESTS, "src/shop/cart.py": CART}
    assert files(wanted) == wanted
    assert shop.git("status", "--porcelain", "--branch") == "## main\n"


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_shown_as_the_release_showed_it(sample, loopdev, name):
    sample(name)
    assert like(SAID[name], loopdev("show", "--json").json) == SAID[name]
    assert SAID[name]["reason"] in loopdev("show").out


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in RUNS if SAID[name]["iterations"]])
def test_a_run_is_reproduced(sample, passing, server, name):
    shop = sample(name)
    before = shop.state(), shop.git("for-each-ref")
    result = passing("replay")
    assert result["reproduced"]
    assert len(result["replayed"]) == SAID[name]["iterations"] + (name == "write-stopped")  # its draft is scored too
    assert (server.requests, shop.state(), shop.git("for-each-ref")) == ([], *before)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["feature-ready", "loop-ready"])
def test_a_ready_run_resumes_for_nothing(sample, resume, server, name):
    sample(name)
    assert (resume(name, Script())["commit"], server.requests) == (SAID[name]["commit"], [])


def test_a_ready_feature_is_merged(sample, passing):
    shop = sample("feature-ready")
    assert passing("merge", "--yes")["merged"]
    assert_has_the_discount(shop)
    assert passing("show")["merged_into"] == "main"


@pytest.mark.slow
def test_a_ready_feature_is_merged_after_the_base_moved(sample, passing):
    shop = sample("feature-ready")
    shop.commit({"LATER.md": "Since the upgrade.\n"})
    assert passing("merge", "--yes")["merged"]
    assert_has_the_discount(shop)
    assert Path("LATER.md").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "left"),
    [("feature-before-code", ["code", "writer", "review", "judge"]), ("feature-before-review", ["review", "judge"])],
)
def test_a_stopped_feature_is_finished_replayed_and_merged(sample, resume, passing, name, left):
    shop = sample(name)
    resume(name, script := Script())
    assert script.asked == dict.fromkeys(left, 1)
    assert passing("replay")["reproduced"]
    assert passing("merge", "--yes")["merged"]
    assert_has_the_discount(shop)


def test_a_finished_loop_is_undone(sample, passing):
    shop = sample("loop-ready")
    assert files(AFTER_THE_LOOP) == AFTER_THE_LOOP
    passing("loop", "restore")
    assert files(BEFORE_THE_LOOP) == BEFORE_THE_LOOP
    assert shop.git("show", ":src/shop/cart.py") == BROKEN


def test_a_stopped_loop_is_undone(sample, passing):
    sample("loop-stopped")
    assert files(["FIXED.md"]) == {"FIXED.md": "The threshold.\n"}
    passing("loop", "restore")
    assert files(BEFORE_THE_LOOP) == BEFORE_THE_LOOP


@pytest.mark.slow
def test_a_stopped_loop_is_finished_replayed_and_undone(sample, resume, passing):
    sample("loop-stopped")
    resume("loop-stopped", script := Script(note=NOTE, verify=PASS))
    assert script.asked == {"note": 2, "verify": 1}
    assert files(AFTER_THE_LOOP) == AFTER_THE_LOOP
    assert passing("replay")["reproduced"]
    passing("loop", "restore")
    assert files(BEFORE_THE_LOOP) == BEFORE_THE_LOOP


@pytest.mark.slow
def test_a_stopped_revision_is_finished(sample, resume, passing):
    sample("write-stopped")
    result = resume("write-stopped", script := prose(revise=revising(CLEARER, CLEAR)))
    assert script.asked == {"revise": 1, "evaluate": 1}
    assert (Path(result["output"]).read_text(), Path("notes.md").read_text()) == (NOTES.replace(VAGUE, CLEAR), NOTES)
    assert passing("replay")["reproduced"]


@pytest.mark.slow
def test_a_stopped_understanding_is_finished(sample, resume):
    sample("understand-stopped").write({"notes.md": None})
    script = Script(understand={"goal": "A discount.", "requirements": [], "questions": []})
    assert "A discount." in Path(resume("understand-stopped", script, "planned")["output"]).read_text()
    assert ["Cents stay whole." in prompt for prompt in script.prompts["understand"]] == [True]


def test_a_queue_is_shown_as_the_release_showed_it(sample, passing):
    sample("queue")
    said, status = SAID["queue"], passing("queue", "status")
    assert [like(old, job) for old, job in zip(said["jobs"], status["jobs"], strict=True)] == said["jobs"]
    assert (status["budget_usd"], status["spent_usd"]) == (said["budget_usd"], said["spent_usd"])


@pytest.mark.slow
def test_a_queue_is_finished_and_merged(sample, passing, server):
    shop, said = sample("queue"), SAID["queue"]
    shop.git("clean", "-q", "--force", "tests")  # a job keeps the tests that it was given
    server.answer = coders = backlog.Coders()
    assert passing("queue", "retry")["ids"] == [2]
    with backlog.worker() as worker:
        try:
            code, result, log = backlog.finished(worker)
        finally:
            worker.kill()
    assert (code, backlog.states(result), coders.asked) == (0, ["ready"] * 3, {2: 1, 3: 1}), log
    assert result["spent_usd"] == pytest.approx(said["spent_usd"] + server.bill)
    first, second, _ = result["jobs"]
    assert (like(said["jobs"][0], first), second["run"]) == (said["jobs"][0], said["jobs"][1]["run"])
    for n, job in enumerate(result["jobs"], 1):
        assert passing("replay", job["run"])["reproduced"]
        assert passing("merge", job["run"], "--yes")["merged"]
        assert shop.git("show", f"main:src/shop/f{n}.py") == f"def f{n}():\n    return {n}\n"
        assert shop.git("show", f"main:tests/test_f{n}.py") == backlog.tests_of(n)
