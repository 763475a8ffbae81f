"""What must hold for any input: of the scorer, the ledger and the readers of replies."""

import ast
import json
import tempfile
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loopdev.editing import edits, reply
from loopdev.errors import BadInput, OutOfBudget, Rejected
from loopdev.ledger.documents import Design
from loopdev.ledger.events import Reserved, Resumed, Settled
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import FileStore, MemoryStore
from loopdev.router.consult import parse_record
from loopdev.scorer import report as reports
from loopdev.scorer import saved
from loopdev.scorer.report import Axis, Finding, Report, Severity
from loopdev.scorer.score import Policy, score
from loopdev.workspace.source import Source
from tests.support.ledgers import new_ledger
from tests.support.repo import CART, RIGHT

always = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

finding = st.builds(
    Finding,
    st.sampled_from(["review", "bandit"]),
    st.sampled_from(Axis),
    st.sampled_from(Severity),
    st.text(max_size=5),
)
report = st.builds(
    Report,
    st.builds(reports.Tests, st.integers(0, 3), st.integers(0, 1)),
    st.lists(finding, max_size=12).map(tuple),
    leaked=st.booleans(),
)
policy = st.builds(Policy.of, st.floats(0, 100), st.dictionaries(st.sampled_from(Axis), st.floats(0.1, 9)), st.just({}))


@always
@given(report, policy, st.randoms())
def test_the_order_of_findings_is_irrelevant(report, policy, chance):
    shuffled = tuple(chance.sample(report.findings, len(report.findings)))
    assert score(replace(report, findings=shuffled), policy) == score(report, policy)


@always
@given(report, policy, finding)
def test_a_new_finding_never_raises_a_score(report, policy, finding):
    before, after = score(report, policy), score(replace(report, findings=(*report.findings, finding)), policy)
    assert after.aggregate <= before.aggregate
    assert after.gate_pass <= before.gate_pass
    assert all(after.per_axis[axis] <= before.per_axis[axis] for axis in Axis)


@always
@given(report)
def test_a_saved_report_reads_back_as_it_was(report):
    assert saved.parse(json.dumps(saved.to_json(report)), "r") == report


cents = st.integers(0, 60).map(lambda n: Decimal(n) / 100)
keys = st.sampled_from("abcdefgh")
actions = st.lists(
    st.one_of(
        st.tuples(st.just("buy"), keys, cents, cents, st.text(max_size=20)),
        st.tuples(st.just("crash"), keys, cents, cents, st.just("")),
        st.tuples(st.just("raise"), st.just(""), cents, cents, st.just("")),
    ),
    max_size=14,
)


class Crash(Exception):
    pass


def played(actions, store):
    """The ledger, and the provider's own bill by key."""
    ledger, bill = new_ledger(1, store), {}
    for kind, key, first, second, text in actions:

        def call(kind=kind, key=key, cost=min(first, second), text=text):  # noqa: B008
            assert key not in bill, "bought twice"
            bill[key] = cost
            if kind == "crash":
                raise Crash
            return Settled(key=key, usd=cost, text=text)

        if kind == "raise":
            ledger.append(Resumed(at="", budget_usd=ledger.budget + first, max_iters=1))
            continue
        try:
            with suppress(OutOfBudget):
                ledger.buy(Reserved(key=key, role="r", model="m", usd=max(first, second)), call)
        except Crash:
            ledger = Ledger(store)
        assert sum(bill.values()) <= ledger.spent <= ledger.budget
    return ledger


@always
@given(actions)
def test_a_ledger_holds_its_cap_buys_nothing_twice_and_reopens_as_it_was(actions):
    ledger = played(actions, store := MemoryStore())
    assert (Ledger(store).events, Ledger(store).left) == (ledger.events, ledger.left)


@always
@given(actions, st.floats(0, 1), st.sampled_from([b"", b"\0" * 9, b"\0" * 9 + b"\n"]))
def test_a_ledger_cut_at_any_byte_opens_with_every_whole_line_and_goes_on(actions, share, rubbish):
    whole = played(actions, store := MemoryStore()).events
    data = b"".join(line + b"\n" for line in store.lines())
    kept = data[: max(data.index(b"\n") + 1, int(len(data) * share))]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "ledger")).write_bytes(kept + rubbish)
        events = list((ledger := Ledger(FileStore(path))).events)
        assert events == whole[: len(events)]
        assert len(events) >= kept.count(b"\n")
        ledger.step("next", lambda: 1, int)
        assert Ledger(FileStore(path)).events[:-1] == events


@always
@given(actions.filter(lambda some: len(some) > 3), st.data())
def test_damage_before_the_last_line_is_refused_with_its_number(actions, data):
    played(actions, store := MemoryStore()).step("last", lambda: 1, int)
    lines, damaged = store.lines(), MemoryStore()
    index = data.draw(st.integers(0, len(lines) - 2))
    lines[index] = lines[index][: data.draw(st.integers(0, len(lines[index]) - 1))]
    list(map(damaged.append, lines))
    with pytest.raises(BadInput, match=f"line {index + 1} "):
        Ledger(damaged)


PIECES = [
    *(
        "```",
        "```python",
        "````",
        "</think>",
        "<think>",
        "<<<<<<< SEARCH",
        "=======",
        ">>>>>>> REPLACE",
        "# rest unchanged",
    ),
    *(
        "def shipping(total):",
        "    return 1",
        "class A:",
        "\tpass",
        "import os",
        "@x",
        "x = (",
        ")",
        '"""',
        "...",
        "\\",
        "\x0c",
        "\r",
        "\0",
    ),
    *(
        '{"title": "t",',
        '"approach": "",',
        '"criteria": [{"id": "C", "kind": "new", "text": "t"}]}',
        '{"',
        "[" * 30,
        "null",
    ),
]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=14).map("\n".join)
chatter = st.text(st.characters(codec="utf-8", exclude_characters="`~{}<>\r"), max_size=40)


@always
@given(replies)
def test_any_reply_is_a_record_or_is_rejected(text):
    with suppress(Rejected):
        assert parse_record(reply.answer(text), Design).criteria


@settings(always, max_examples=600)
@given(replies, st.booleans())
def test_any_reply_is_rejected_or_leaves_valid_code_that_has_lost_no_definition(text, fence):
    with suppress(Rejected):
        after = edits.apply(
            Source(CART), "cart.py", f"```python\n{text}\n```" if fence else text, definition="shipping"
        )
        assert {"subtotal", "shipping"} <= {
            getattr(node, "name", "") for node in ast.parse(after.source.to_bytes()).body
        }


@always
@given(chatter, chatter, st.text(st.characters(codec="utf-8"), min_size=1))
def test_chatter_changes_neither_a_record_nor_code(before, after, title):
    design = {"title": title, "approach": "", "criteria": [{"id": "C", "kind": "new", "text": "t"}]}
    assert parse_record(f"{before}\n{json.dumps(design)}\n{after}", Design).title == title
    merged = edits.apply(Source(CART), "cart.py", f"{before}\n```python\n{RIGHT}```\n{after}", definition="discounted")
    assert merged.source.text == f"{CART}\n\n{RIGHT}"
