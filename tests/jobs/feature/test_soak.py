"""Whole runs under random faults of the provider, and random caps. `-m soak` takes all 200 seeds."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support import child, long_run
from tests.support.repo import WRONG
from tests.support.script import FEATURE, fenced, stage_of
from tests.support.standin import Reply

SEEDS, SAMPLE = 200, 10
REFUSALS = [
    Reply("slow down", status=429, headers={"retry-after": "0"}),
    Reply("come back tomorrow", status=429, headers={"retry-after": "86400"}),
    *(Reply("trouble", status=status) for status in (400, 401, 500, 500, 503, 504, 529, 529)),
]
OTHER_REPLIES = [
    *(Reply(text, fill=True) for text in ("", "Done! All tests pass.", '{"verdicts": [', fenced(WRONG))),
    Reply("no", stop_reason="refusal"),
]
# The right reply, which must not be believed.
SPOILT = [
    *({"fault": fault, "fill": True} for fault in ("drop", "drop_after_block", "stream_error")),
    {"stop_reason": "max_tokens", "fill": True},
]
LITELLM = ("--model", "all=litellm/anthropic/claude-sonnet-5-6")


@pytest.mark.soak
@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.slow] * (n < SAMPLE)) for n in range(SEEDS)])
def test_no_overshoot_no_traceback_no_false_ready_and_no_lost_attempt(
    loopdev, repo, server, monkeypatch, no_backoff, record_property, seed
):
    chance, script, approvals = random.Random(seed), long_run.script(), set()
    cap = round(0.02 * 150 ** chance.random(), 2)  # $0.02 to $3
    rate, greedy = chance.choice([0.1, 0.25, 0.5]), chance.random() < 0.4
    monkeypatch.setenv("LOOPDEV_STALL_TIMEOUT", "10")
    monkeypatch.setenv("LOOPDEV_REQUEST_TIMEOUT", "15")

    def answer(request):
        right = replace(script(request), fill=greedy)
        if chance.random() >= rate:
            approvals.add((stage_of(request), "cannot be" in request.text))
            return right
        if chance.random() < 0.015:
            return replace(right, fault="stall")
        return chance.choice([*REFUSALS, *OTHER_REPLIES, *(replace(right, **how) for how in SPOILT * 2)])

    def holds(ran, cap):
        folder = Path(ran.json["run_dir"])
        assert server.bill <= ran.json["spent_usd"] + 1e-9 <= cap + 1e-9
        assert "Traceback" not in ran.err + (folder / "run.log").read_text()
        assert (ran.code == 0) == (ran.json["outcome"] == "ready")
        if ran.code == 0:
            assert {("review", True), ("judge", True)} <= approvals
            assert long_run.really_works(repo, ran.json["branch"])
        attempts = [each for each in child.events(folder) if each["event"] == "iterated"]
        assert {each["attempt"] for each in attempts} <= set(repo.git("rev-list", "--all").split())
        if attempts:
            best = next(each for each in reversed(attempts) if each["number"] == ran.json["best_iteration"])
            assert repo.git("rev-parse", f"{ran.json['branch']}^{{tree}}").strip() == best["tree"]
        assert repo.state() == before

    repo.commit(long_run.PROJECT if chance.random() < 0.3 else {})
    server.models, server.answer, before = chance.choice([(), server.models]), answer, repo.state()
    ran = loopdev("--budget", cap, *LITELLM * (chance.random() < 0.3), "--json", FEATURE)
    holds(ran, cap)
    record_property("outcome", ran.json["outcome"])
    record_property("billed_share", server.bill / cap)
    if ran.json["outcome"] in ("budget", "not_verified"):
        rate, greedy = 0, False
        ran = loopdev("resume", "--budget", cap + 3, "--json")
        holds(ran, cap + 3)
        record_property("resumed", ran.json["outcome"])
        assert ran.code == 0, ran.err
