"""Stopped runs of format 3, as loopdev stored them, go on to their end."""

import json
from pathlib import Path

import pytest

from tests.support.loops import BROKEN, PASS
from tests.support.repo import CART
from tests.support.script import Script

SAMPLES = Path(__file__).parents[1] / "samples/format-3"


@pytest.fixture
def resumed(loopdev, repo, server):
    def resume(name, *flags, **answers):
        stored = (SAMPLES / name).read_text()
        base = json.loads(stored.partition("\n")[0])["options"]["base"]
        repo.write({"old/ledger.jsonl": stored.replace(base, repo.git("rev-parse", "HEAD").strip())})
        server.answer = script = Script(**answers)
        return loopdev("resume", "old", *flags, "--json").json, script

    return resume


def test_a_loop(resumed, repo):
    repo.commit({"src/shop/cart.py": BROKEN})
    result, script = resumed("loop.jsonl", verify=PASS)
    assert (result["outcome"], script.asked) == ("ready", {"verify": 1})
    assert repo.git("show", "loop/mend:src/shop/cart.py") == CART


@pytest.mark.slow
def test_a_feature_that_waits_for_approval(resumed):
    result, script = resumed("waiting.jsonl", "--approve")
    assert (result["reason"], script.asked["design"]) == ("iteration 1 waits for your approval", 0)
    assert all(text in script.prompts["plan"][0] for text in ("Cents stay whole.", "Assumed: Down"))


def test_an_understanding(resumed):
    result, _ = resumed("understand.jsonl", understand={"goal": "A discount.", "requirements": [], "questions": []})
    assert "A discount." in Path(result["output"]).read_text()
