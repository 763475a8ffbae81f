"""The contract with each library, at the socket. An upgrade that changes what the cap rests on fails here."""

import json
from decimal import Decimal

import pytest

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Request
from loopdev.router.models import SONNET
from loopdev.router.prices import CLAUDE
from loopdev.settings import Settings
from tests.support.standin import Reply

CLOUD = {"claude": SONNET.name, "litellm": f"anthropic/{SONNET.name}"}


def send(backend, model, prompt="hello", **settings):
    return backends(Settings(**settings))[backend].send(Request(model, "be brief", prompt, 2000))


@pytest.mark.parametrize("backend", CLOUD)
@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (Reply("fine", thinking=300), Ending.COMPLETE),
        (Reply(""), Ending.COMPLETE),
        (Reply("half", stop_reason="max_tokens", fill=True), Ending.CUT),
        (Reply("no", stop_reason="refusal"), Ending.DECLINED),
        (Reply("looks whole", fault="drop"), Ending.BROKEN),
        (Reply("looks whole", fault="drop_after_block"), Ending.BROKEN),
        (Reply("looks whole", fault="stream_error"), Ending.BROKEN),
        (Reply("slow down", status=429), Ending.BUSY),
        (Reply("bad key", status=401), Ending.REFUSED),
    ],
    ids=lambda value: f"{value.text}-{value.fault}" if isinstance(value, Reply) else "",
)
def test_one_call_is_one_request_and_its_usage_is_the_bill(server, backend, reply, ending):
    server.answer = lambda request: reply
    got = send(backend, CLOUD[backend])
    assert (got.ending, len(server.requests), server.requests[0].body["max_tokens"]) == (ending, 1, 2000)
    if ending in (Ending.BROKEN, Ending.BUSY, Ending.REFUSED):
        assert got.usage is None
    else:
        assert got.text == reply.text
        assert CLAUDE[SONNET.name].cost(got.usage) == round(Decimal(server.bill), 9)


def test_the_sdk_tells_an_unbilled_overload_from_a_billed_one(server):
    server.answer = lambda request: Reply("overloaded", status=529)
    assert (send("claude", SONNET.name).ending, len(server.requests), server.bill) == (Ending.BUSY, 1, 0)


def test_nothing_around_the_sdk_changes_the_request(server, isolated, monkeypatch, tmp_path):
    (tmp_path / "private.txt").write_text("PRIVATE WORDS")
    (isolated / ".claude").mkdir()
    (isolated / ".claude/settings.json").write_text('{"env": {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "64000"}}')
    (isolated / ".claude/CLAUDE.md").write_text("PRIVATE WORDS")
    monkeypatch.setenv("CLAUDE_CODE_EXTRA_BODY", '{"max_tokens": 64000}')
    monkeypatch.setenv("MAX_THINKING_TOKENS", "50000")
    monkeypatch.setenv("ANTHROPIC_MODEL", "claude-fable-5-2")
    server.answer = lambda request: Reply("fine")
    send("claude", SONNET.name, f"@{tmp_path}/private.txt")
    body = server.requests[0].body
    assert (body["model"], body["max_tokens"], body["tools"]) == (SONNET.name, 2000, [])
    assert len(json.dumps(body)) < 3000
    assert not any(word in json.dumps(body) for word in ("PRIVATE WORDS", "cache_control", "1e-9"))
    assert not list(isolated.glob(".claude/projects/*/*.jsonl"))


@pytest.fixture
def login(isolated):
    token = {"accessToken": "dummy-login", "refreshToken": "x", "expiresAt": 4e12, "scopes": ["user:inference"]}
    (isolated / ".claude").mkdir()
    (isolated / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": token}))


def test_a_stray_key_does_not_take_over_from_a_login(login, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    payer = backends(Settings())["claude"].payer()
    assert payer.startswith("your Claude login")
    assert "ANTHROPIC_API_KEY is set and is ignored" in payer


@pytest.mark.parametrize(
    ("wanted", "payer", "credential"),
    [
        ("auto", "NOT your Claude login", "dummy"),
        ("key", "NOT your", "dummy"),
        ("login", "is ignored", "Bearer dummy-login"),
    ],
)
def test_who_is_said_to_pay_is_who_pays(login, server, wanted, payer, credential):
    server.answer = lambda request: Reply("fine")
    assert payer in backends(Settings(claude_auth=wanted))["claude"].payer()
    send("claude", SONNET.name, claude_auth=wanted)
    assert server.requests[0].credential == credential


def test_litellm_needs_its_providers_key():
    with pytest.raises(BadInput, match="OPENAI_API_KEY"):
        backends(Settings())["litellm"].check("openai/gpt-4o")


def test_ollama_is_told_never_to_cut_a_prompt(server):
    server.answer = lambda request: Reply("fine")
    assert send("ollama", "qwen3.5:9b").text == "fine"
    body = server.requests[0].body
    assert (body["truncate"], body["options"]["num_ctx"], body["options"]["num_predict"]) == (False, 16384, 2000)
    assert "think" not in body  # an error on a model that cannot
