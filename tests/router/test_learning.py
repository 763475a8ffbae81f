"""The policy, the history, and the routing that follows from them."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from loopdev.engine import preflight
from loopdev.router import approaches, history, policy
from loopdev.router.evidence import Approach, Episode, RunResult, Source, Turn
from loopdev.router.models import HAIKU, OPUS, SONNET, Role
from loopdev.router.prompt import Prompt
from loopdev.router.router import Router
from loopdev.router.table import Table
from loopdev.settings import Settings
from tests.support.ledgers import new_ledger

ROOT = Path(__file__).parents[2]
LOCAL, RIVAL = "ollama/ornith:9b", "ollama/qwen3.5:9b"
FULL = [LOCAL, *map(str, (HAIKU, SONNET, OPUS))]
USD = dict(zip(FULL, (0, 0.002, 0.03, 0.06), strict=True))


def climbed(winner, ladder=FULL, seconds=10):
    """A run's task, on which each rung below `winner` failed."""
    asked = ladder[: ladder.index(winner) + 1] if winner else ladder
    turns = (Turn(model=m, accepted=m == winner, right=m == winner, usd=USD.get(m, 0), seconds=seconds) for m in asked)
    return Episode(role="code", turns=tuple(turns), spared=tuple(ladder[len(asked) :]))


def remember(episodes, days_ago=0):
    history.folder().mkdir(parents=True, exist_ok=True)
    entry = history.Entry(at=datetime.now(UTC) - timedelta(days=days_ago), episodes=tuple(episodes))
    (history.folder() / f"{len(list(history.folder().iterdir()))}.json").write_text(entry.model_dump_json())


def routed(*flags, **settings):
    routing, _ = preflight.route({Role.CODE}, flags, Settings(**settings), Decimal(2))
    return list(map(str, routing.routes[Role.CODE].ladder)), "\n".join(preflight.routing_lines(routing, Decimal(2)))


@pytest.mark.parametrize(
    ("episodes", "skipped"),
    [
        ([], []),
        ([climbed(FULL[1])] * 3, []),
        ([climbed(FULL[1])] * 8, [LOCAL]),
        ([climbed(LOCAL)] * 30, []),
        ([climbed(LOCAL), climbed(FULL[1]), climbed(FULL[2])] * 8, []),
        ([climbed(LOCAL), climbed(FULL[2])] * 8, [FULL[1]]),
        ([climbed(LOCAL), climbed(FULL[1]), climbed(FULL[2]), *[climbed(FULL[3])] * 3] * 8, [FULL[2]]),
        ([climbed(None)] * 20, FULL[:3]),
        ([climbed(LOCAL, [LOCAL]), climbed(None, [LOCAL]), climbed(FULL[1], FULL[1:2])] * 8, []),
    ],
    ids=[
        "none",
        "too few",
        "local never",
        "local always",
        "each a third",
        "haiku never",
        "sonnet too seldom",
        "nobody",
        "apart",
    ],
)
def test_a_rung_is_skipped_when_it_costs_more_than_it_saves(server, episodes, skipped):
    remember(episodes)
    ladder, table = routed()
    assert ladder == [model for model in FULL if model not in skipped]
    assert table.count("skips ") == len(skipped)


def test_time_counts_at_the_users_rate_and_a_named_ladder_is_only_described(server):
    remember([climbed(LOCAL, seconds=60), climbed(FULL[1], seconds=60)] * 8)
    assert (routed(hourly_usd=0)[0], routed(hourly_usd=20)[0][0]) == (FULL, FULL[1])
    ladder, table = routed(f"code={LOCAL},claude/haiku", hourly_usd=20)
    assert (ladder, "ornith:9b: solved 50% of 16, in 60 s each" in table) == (FULL[:2], True)


@pytest.mark.parametrize("by", ["age", "later tasks"])
def test_a_skipped_rung_comes_back_once_its_failures_are_forgotten(server, by):
    remember([climbed(FULL[1])] * 8, days_ago=60 if by == "age" else 1)
    for _ in range(0 if by == "age" else 3):
        assert routed()[0] == FULL[1:]
        remember([climbed(FULL[1], FULL[1:])] * 20)
    assert routed()[0] == FULL


def test_a_better_installed_coder_takes_the_defaults_place(server):
    remember([climbed(None, [LOCAL]), climbed(LOCAL, [LOCAL]), *[climbed(RIVAL, [RIVAL])] * 2] * 4)
    ladder, table = routed()
    assert (ladder, "in place of ornith:9b, which solved 50%" in table) == ([RIVAL, *FULL[1:]], True)


def test_a_stored_history_opens_and_a_damaged_file_costs_only_itself(server, caplog):
    history.folder().mkdir(parents=True)
    shutil.copy(ROOT / "tests/samples/format-1/history.json", history.folder())
    for name, text in {"torn": '{"at": "20', "newer": '{"format": 2}', "deep": "[" * 100_000}.items():
        (history.folder() / f"{name}.json").write_text(text)
    (entry,) = history.History.read().entries
    assert entry.model_dump(mode="json", exclude_unset=True) == json.loads(
        (history.folder() / "history.json").read_text()
    )
    assert (caplog.text.count("out of its history"), routed()[0][-1]) == (3, FULL[-1])


def test_a_skipped_rung_serves_when_the_money_left_buys_no_other(server):
    remember([climbed(FULL[2])] * 8)
    routing, backends = preflight.route({Role.CODE}, (), Settings(), Decimal(2))
    asked = [Router(new_ledger(left), routing, backends).fit(Role.CODE, Prompt("", "Go."))[0] for left in ("2", "0.01")]
    assert asked == [SONNET, HAIKU]


def won(model=FULL[1], **verdicts):
    """A task that `model` won as the first rung, with what was said of its answer."""
    episode = climbed(model, FULL[FULL.index(model) :])
    (turn,) = episode.turns
    for source, right in verdicts.items():
        turn = turn.with_verdict(Source[source.upper()], right=right)
    return episode.model_copy(update={"turns": (turn,)})


def audited(*flags):
    """The share of Haiku's wins, in a run with a judge."""
    routing, _ = preflight.route(
        {Role.CODE, Role.JUDGE}, ("code=claude/haiku,claude/opus", *flags), Settings(), Decimal(5)
    )
    return routing.routes[Role.CODE].audits.get(FULL[1], 0)


def test_nothing_is_audited_without_evidence_but_a_small_sample_after_many_wins(server):
    shares = [audited()]
    for _ in range(2):
        remember([won(judge=True)] * 12)
        shares.append(audited())
    assert shares == [0, 0, policy.SAMPLE]


@pytest.mark.parametrize("source", ["judge", "kept_back_tests", "audit", "person"])
def test_wrong_accepts_bring_audits_and_clean_audits_end_them(server, source):
    remember([won(judge=True)] * 4 + [won(**{source: False})] * 8)
    assert (audited() > 0.3, audited("judge=claude/haiku")) == (True, 0)
    assert "of its wins are wrong" in routed("code=claude/haiku,claude/opus")[1]
    remember([won(judge=True, audit=True)] * 1000)
    assert audited() == policy.SAMPLE


def test_merges_count_for_a_rung_and_a_judge_that_faults_the_top_rung_as_often_blames_no_other(server):
    remember([won(judge=True)] * 7 + [won(judge=False)] * 3)
    shares = [audited()]
    remember([won(judge=True, person=True)] * 5)
    shares.append(audited())
    remember(([won(FULL[3], judge=True)] * 7 + [won(FULL[3], judge=False)] * 3) * 3)
    assert shares[0] > shares[1] > audited()


def test_a_cheap_rung_that_fools_the_checks_is_skipped_where_nobody_can_audit_it_or_that_costs_more():
    def ladder(fooled, audit_usd):
        top = Turn(model="top", accepted=True, right=True, usd=10)
        cheap = [Turn(model="cheap", accepted=n < 80, right=n < 80, usd=1) for n in range(100)]
        episodes = [
            Episode(role="code", turns=(turn.with_verdict(Source.AUDIT, right=n >= fooled),), spared=("top",))
            if turn.accepted
            else Episode(role="code", turns=(turn, top))
            for n, turn in enumerate(cheap)
        ]
        table = Table.of(["cheap", "top"], episodes, [1] * 100)
        return policy.Policy(table, table.models, {"top": 10}, audit_usd=audit_usd).choose().ladder[0]

    assert [ladder(*each) for each in ((0, None), (5, None), (5, 2), (5, 30))] == ["cheap", "top", "cheap", "top"]


@pytest.mark.parametrize(
    ("measured", "top_usd", "tried"), [(0, 1, ["m0"]), (6, 1, ["m6"]), (7, 4, ["m7"]), (7, 3.9, [])]
)
def test_a_long_ladder_tries_one_new_rung_at_a_time_and_no_dear_one(measured, top_usd, tried):
    rungs = [f"m{n}" for n in range(30)]
    failed = Episode(
        role="code", turns=tuple(Turn(model=m, accepted=False, right=False, usd=1) for m in rungs[:measured])
    )
    table, prices = Table.of(rungs, [failed] * 9, [1] * 9), {**dict.fromkeys(rungs, 1), "m29": top_usd}
    assert policy.Policy(table, rungs, prices).choose().ladder == (*tried, "m29")


SMALL = Approach(language="Python", size="small", depth="short", effort="low")


def results(*groups):
    """Of each group, eight runs."""

    def entry(group):
        approach = SMALL.model_copy(update=group)
        result = RunResult(approach=approach, **{"ready": True, "stuck": False, "repaired": False, "usd": 1, **group})
        return history.Entry(at=datetime.now(UTC), episodes=(), result=result)

    return history.History(tuple(entry(group) for group in groups * 8))


@pytest.mark.parametrize(
    ("groups", "usual", "why"),
    [
        ([], "short", None),
        ([{}], "short", None),
        ([{"stuck": True}], "short", "100% of short runs got stuck"),
        ([{"stuck": True, "language": "Go"}, {"stuck": True, "size": "medium"}], "short", None),
        ([{"stuck": True}, {"depth": "full", "usd": 2}], "short", None),
        ([{}, {"merged": False}, {"depth": "full", "usd": 1.5}], "short", "a ready one costs $1.50, against $1.99"),
        ([{"ready": False}, {"depth": "full"}], "short", "a ready one costs $1.00, where none was ready otherwise"),
        ([{"depth": "full"}], "full", "0% of full runs got stuck"),
        ([{"depth": "full"}, {"ready": False}], "full", None),
    ],
)
def test_the_depth_is_learned_by_language_and_size(groups, usual, why):
    found = approaches.depth(results(*groups), SMALL.model_copy(update={"depth": usual}), 0)
    assert found == (why and f"learned for small Python changes: {why}")


def test_more_effort_is_tried_where_first_replies_fail_and_kept_only_if_it_pays():
    failing, dear, cheap = {"repaired": True}, {"effort": "medium", "usd": 2}, {"effort": "medium", "usd": 0.5}
    histories = results({}), results(failing), results(failing, dear), results(failing, cheap)
    assert [bool(approaches.effort(each, SMALL, 0)) for each in histories] == [False, True, False, True]
