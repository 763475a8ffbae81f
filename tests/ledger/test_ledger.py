import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pytest

from loopdev import settings
from loopdev.errors import BadInput, OutOfBudget
from loopdev.ledger.events import Ending, Reserved, Settled
from loopdev.ledger.folder import VIEWS, RunFolder
from loopdev.ledger.ledger import Ledger, Overrun
from loopdev.ledger.store import FileStore
from loopdev.scorer.report import Check, State
from tests.support.ledgers import new_ledger

SAMPLES = Path(__file__).parents[1] / "samples" / "format-1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.jsonl"


def reserve(key, usd, prompt_hash=""):
    return Reserved(key=key, role="code", model="m", usd=Decimal(usd), prompt_hash=prompt_hash)


def never():
    raise AssertionError("done twice")


def test_a_step_is_done_once_and_comes_back_typed(path):
    check = Check("lint", State.FOUND)
    assert new_ledger(1, FileStore(path)).step("a", lambda: check, Check) == check
    assert Ledger(FileStore(path)).step("a", never, Check) == check


def test_the_reservation_is_synced_before_the_request_leaves(path, monkeypatch):
    ledger, synced = new_ledger(1, FileStore(path)), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(path.read_bytes()))

    def call():
        assert b'"reserved"' in synced[-1]
        return Settled(key="a", usd=Decimal("0.1"))

    ledger.buy(reserve("a", "0.4"), call)
    assert ledger.spent == Decimal("0.1")


def test_a_reply_is_not_bought_twice_even_for_a_changed_prompt(path, caplog):
    new_ledger(1, FileStore(path)).buy(
        reserve("a", "0.4", "old"), lambda: Settled(key="a", usd=Decimal("0.1"), text="hi")
    )
    assert Ledger(FileStore(path)).buy(reserve("a", "0.4", "new"), never).text == "hi"
    assert "has changed" in caplog.text


def test_a_request_in_flight_at_a_crash_stays_booked(path):
    with pytest.raises(ZeroDivisionError):
        new_ledger(1, FileStore(path)).buy(reserve("a", "0.7"), lambda: 1 / 0)
    again = Ledger(FileStore(path))
    assert again.buy(reserve("a", "0.7"), never).ending is Ending.BROKEN
    with pytest.raises(OutOfBudget):
        again.buy(reserve("b", "0.31"), never)


def test_an_overrun_is_booked_in_full_and_stops_all_spending():
    ledger = new_ledger(1)
    with pytest.raises(Overrun):
        ledger.buy(reserve("a", "0.1"), lambda: Settled(key="a", usd=Decimal("0.2")))
    with pytest.raises(Overrun):
        ledger.buy(reserve("b", "0.1"), never)
    assert ledger.spent == Decimal("0.2")


def test_parallel_requests_share_the_cap(path):
    ledger = new_ledger(1, FileStore(path))

    def buy(key):
        with suppress(OutOfBudget):
            ledger.buy(reserve(key, "0.3"), lambda: Settled(key=key, usd=Decimal("0.3")))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(buy, "abcdefghijklmnop"))
    assert Ledger(FileStore(path)).spent == Decimal("0.9")


def test_a_torn_last_line_is_dropped_and_other_damage_is_refused(path):
    new_ledger(1, FileStore(path)).step("a", lambda: 1, int)
    path.write_bytes(path.read_bytes() + b'{"event": "res')
    Ledger(FileStore(path)).step("b", lambda: 2, int)
    assert Ledger(FileStore(path)).step("b", never, int) == 2
    path.write_bytes(path.read_bytes().replace(b'"key":"a"', b'"key:"a"'))
    with pytest.raises(BadInput, match="line 2"):
        Ledger(FileStore(path))


def test_a_later_format_is_refused(path):
    path.write_text('{"event": "started", "format": 4}\n')
    with pytest.raises(BadInput, match="Upgrade"):
        Ledger(FileStore(path))


def test_a_format_1_ledger_opens_whole(tmp_path):
    shutil.copy(SAMPLES / "ledger.jsonl", tmp_path)
    ledger = Ledger(FileStore(tmp_path / "ledger.jsonl"))
    RunFolder(tmp_path, ledger).render()
    run = RunFolder(tmp_path, ledger).summary()
    assert len(ledger.events) == len((SAMPLES / "ledger.jsonl").read_bytes().splitlines())
    assert (run.ended.outcome, run.spent, run.best.score.gate_pass) == ("ready", run.ended.spent_usd, True)
    assert run.design.criteria
    assert run.plan.units
    assert all((tmp_path / view).read_text() for view in VIEWS)


def test_a_format_1_report_and_settings_open(loopdev):
    assert loopdev("score", SAMPLES / "report.json").code == 0
    assert settings.load(SAMPLES, {}).models == {"code": ["ollama/qwen3.5:9b", "claude/sonnet"]}
