"""The contract with each library, at the socket. An upgrade that changes what the cap rests on fails here."""

import json
import time
from decimal import Decimal

import pytest

from loopdev.editing.reply import blocks
from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Exchange, Request
from loopdev.router.models import SONNET
from loopdev.router.prices import CLAUDE
from loopdev.settings import Settings
from tests.support.servers import Served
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
        (Reply("bad key", status=401), Ending.DENIED),
    ],
    ids=lambda value: f"{value.text}-{value.fault}" if isinstance(value, Reply) else "",
)
def test_one_call_is_one_request_and_its_usage_is_the_bill(server, backend, reply, ending):
    server.answer = lambda request: reply
    got = send(backend, CLOUD[backend])
    assert (got.ending, len(server.requests), server.requests[0].body["max_tokens"]) == (ending, 1, 2000)
    if not ending.answered:
        assert got.usage is None
    else:
        assert got.text == reply.text
        assert CLAUDE[SONNET.name].cost(got.usage) == round(Decimal(server.bill), 9)


@pytest.mark.parametrize(("backend", "model"), [*CLOUD.items(), ("ollama", "qwen3.5:9b")])
def test_the_stage_is_a_header_and_no_part_of_what_the_model_reads(server, backend, model):
    server.answer = lambda request: Reply("fine")
    backends(Settings())[backend].send(Request(model, "be brief", "hello", 2000, stage="turn/mend"))
    (request,) = server.requests
    assert request.headers["x-loopdev-stage"] == "turn/mend"
    assert "turn/mend" not in str(request.body)


def test_the_users_own_headers_still_reach_their_gateway(server, monkeypatch):
    server.answer = lambda request: Reply("fine")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: shop\nX-Cost-Centre: 7\n")
    backends(Settings())["claude"].send(Request(SONNET.name, "be brief", "hello", 2000, stage="plan"))
    sent = server.requests[0].headers
    assert (sent["x-team"], sent["x-cost-centre"], sent["x-loopdev-stage"]) == ("shop", "7", "plan")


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
    payer = backends(Settings())["claude"].payer(SONNET.name)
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
    assert payer in backends(Settings(claude_auth=wanted))["claude"].payer(SONNET.name)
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


@pytest.mark.parametrize("backend", CLOUD)
@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (Reply("trouble", status=500), Ending.BUSY),
        (Reply("overloaded", status=529, error="overloaded_error"), Ending.BUSY),
        (Reply("the gateway gave up", status=504), Ending.BROKEN),
        (Reply("Your credit balance is too low to access the API.", status=400), Ending.DENIED),
    ],
    ids=lambda value: str(value.status) if isinstance(value, Reply) else "",
)
def test_only_what_was_refused_outright_is_known_to_be_free(server, backend, reply, ending):
    server.answer = lambda request: reply
    assert (send(backend, CLOUD[backend]).ending, len(server.requests)) == (ending, 1)


@pytest.mark.parametrize("status", [400, 404])
@pytest.mark.parametrize(
    ("later", "ending"),
    [(None, None), (Reply("fine"), Ending.COMPLETE), (Reply("lost", fault="drop"), Ending.BROKEN)],
)
def test_the_sdk_rewords_a_refused_request_a_few_times_and_at_most_one_is_accepted(server, status, later, ending):
    server.answer = lambda request: later if later and request.number else Reply("no", status=status)
    assert send("claude", SONNET.name).ending is (ending or {400: Ending.REFUSED, 404: Ending.NO_ACCESS}[status])
    assert len(server.requests) == 2 if later else len(server.requests) <= 4
    assert {(each.body["model"], each.body["max_tokens"]) for each in server.requests} == {(SONNET.name, 2000)}


@pytest.mark.parametrize("backend", CLOUD)
def test_a_provider_that_cannot_be_reached_has_billed_nothing(monkeypatch, backend):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert send(backend, CLOUD[backend]).ending is Ending.BUSY


@pytest.mark.parametrize(("backend", "model"), [*CLOUD.items(), ("ollama", "qwen3.5:9b")])
def test_retry_after_is_passed_on(server, backend, model):
    server.answer = lambda request: Reply(
        "slow down", status=429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}
    )
    assert send(backend, model).not_before == 4102444800
    server.answer = lambda request: Reply("slow down", status=429, headers={"Retry-After": "5000"})
    assert 4000 < send(backend, model, '\n    "retry-after": "1",\n').not_before - time.time() <= 5000


def test_the_sdks_log_that_is_read_for_it_holds_no_credential(login, server, monkeypatch):
    lines = []
    monkeypatch.setattr("loopdev.router.backends.claude_stream.Stream.logged", lambda self, line: lines.append(line))
    server.answer = lambda request: Reply("fine")
    send("claude", SONNET.name, claude_auth="login")
    assert (any("authorization" in line.lower() for line in lines), any("dummy-login" in line for line in lines)) == (
        True,
        False,
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", CLOUD)
@pytest.mark.parametrize("when", ["before the reply", "in it"])
def test_a_stall_ends_and_may_have_been_billed(server, backend, when):
    server.answer = lambda request: (
        Reply("half", fault="stall") if when == "in it" else server.closing.wait(120) and Reply()
    )
    assert (send(backend, CLOUD[backend], stall_timeout=1, request_timeout=3).ending, len(server.requests)) == (
        Ending.BROKEN,
        1,
    )


@pytest.mark.parametrize("backend", CLOUD)
def test_cached_tokens_are_priced_by_their_kind(server, backend):
    usage = {
        "input_tokens": 100,
        "output_tokens": 50,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 1000,
    }
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 600, "ephemeral_1h_input_tokens": 400}
    server.answer = lambda request: Reply("fine", usage=usage)
    millionths = 100 * 2 + 50 * 10 + 2000 * Decimal("0.1") + 600 * Decimal("2.5") + 400 * 4
    assert CLAUDE[SONNET.name].cost(send(backend, CLOUD[backend]).usage) * 10**6 == millionths


class OpenAI(Served):
    def answer(self, method, path, body):
        return self.reply


def test_another_providers_thinking_cache_and_empty_account():
    usage = {"prompt_tokens": 1000, "completion_tokens": 300, "total_tokens": 1300}
    usage |= {"prompt_tokens_details": {"cached_tokens": 800}, "completion_tokens_details": {"reasoning_tokens": 250}}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "fine"}}
    with OpenAI() as served:
        endpoints = {"litellm/openai/gpt-4o": f"http://{served.host}/v1"}
        served.reply = 200, {"id": "1", "model": "gpt-4o", "choices": [choice], "usage": usage}
        assert send("litellm", "openai/gpt-4o", endpoints=endpoints).usage == Usage(
            input=200, cache_read=800, output=300
        )
        served.reply = 429, {"error": {"code": "insufficient_quota", "message": "You exceeded your current quota"}}
        assert send("litellm", "openai/gpt-4o", endpoints=endpoints).ending is Ending.DENIED
        served.reply = 503, {"error": {"message": "busy"}}
        assert send("litellm", "openai/gpt-4o", endpoints=endpoints).ending is Ending.BUSY


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (" return 1", "def f():\n    return 1\n"),
        ("    return 1", "def f():\n    return 1\n"),
        ("    return 1\n```", "def f():\n    return 1\n"),
        ("def f():\n    return 2\n", "def f():\n    return 2\n"),
        ("Sure:\n```python\ndef g():\n    return 3", "def g():\n    return 3\n"),
        ("So:\n~~~python\ndef g():\n    return 3\n~~~", "def g():\n    return 3\n"),
        ("1. So:\n   ```python\n   def g():\n       return 3\n   ```", "def g():\n    return 3\n"),
        ("```\ndef g():\n    return 3\n```\nThat is all.", "def g():\n    return 3\n"),
    ],
)
def test_a_reply_is_whole_whether_or_not_ollama_continues_its_lead(server, text, code):
    server.answer = lambda request: Reply(text)
    got = backends(Settings())["ollama"].send(Request("qwen3.5:9b", "", "Go.", 99, lead="```python\ndef f():\n   "))
    assert [block.code for block in blocks(got.text)] == [code]


@pytest.mark.parametrize(
    ("template", "effort", "has_lead"),
    [
        ("{{ if and $.IsThinkSet (not $.Think) -}}\n<think>\n\n</think>\n{{ end }}{{ .Response }}", "low", True),
        ("{{ if and $.IsThinkSet (not $.Think) -}}\n<think>\n\n</think>\n{{ end }}{{ .Response }}", "medium", False),
        ("{{ if not .Think }}/no_think{{ end }}<think>\n{{ .Response }}", "low", False),
        ("{{ .Prompt }}", "low", False),
    ],
)
def test_a_thinking_model_gets_a_lead_only_after_its_thinking_is_closed(server, template, effort, has_lead):
    server.answer, server.template = lambda request: Reply(" return 1"), template
    server.capabilities = ["completion", "thinking"]
    backends(Settings())["ollama"].send(Request("qwen3.5:9b", "", "Go.", 99, lead="```python\n", effort=effort))
    assert (server.requests[0].body["messages"][-1]["role"] == "assistant") == has_lead


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("so " + "and so on, " * 100, Ending.CUT),
        ('{"a": 1}' + "\n " * 500, Ending.COMPLETE),
        ("".join(f"assert f({n}) == {n}\n" for n in range(200)), Ending.DOWN),
    ],
)
def test_only_endless_repetition_is_hung_up_on(server, text, ending):
    server.answer = lambda request: Reply(text, fault="drop")
    assert send("ollama", "qwen3.5:9b").ending == ending


@pytest.mark.parametrize(
    "row", ["    [0, 0, 0, 0],\n", "| yes | no |\n", '    ("free", None),\n', "0, ", "a,b,,c\n", "    None,\n"]
)
def test_a_table_of_equal_rows_is_no_loop_until_it_is_very_long(row):
    from loopdev.router.backends.local_reply import _loop

    assert _loop(f"TABLE = [\n{row * (2000 // len(row))}{row[:2]}", "") == ""
    assert _loop(row * (9000 // len(row)), "")


def test_nor_is_a_copy_of_what_the_prompt_repeats():
    from loopdev.router.backends.local_reply import _loop

    steps = "    advance(one_step)\n" * 60
    assert (_loop(steps, f"def walk():\n{steps}"), bool(_loop(steps, ""))) == ("", True)


@pytest.mark.parametrize(
    ("effort", "thinking", "asked"), [("low", 100, [False]), ("medium", 100, [True]), ("medium", 9000, [True, False])]
)
def test_a_local_models_thinking_follows_the_effort_and_is_bounded(server, effort, thinking, asked):
    server.capabilities, server.answer = ["completion", "thinking"], lambda request: Reply("Done.", thinking=thinking)
    got = backends(Settings())["ollama"].send(Request("qwen3.5:9b", "", "Go.", 2000, effort=effort))
    last, was_stopped = server.requests[-1], len(asked) == 2
    assert (got.ending, got.text, [each.body["think"] for each in server.requests]) == (Ending.COMPLETE, "Done.", asked)
    assert (last.text.count("hm "), last.body["options"]["num_predict"]) == ((512, 1488) if was_stopped else (0, 2000))


def test_the_sdk_sends_our_effort_and_our_cache_mark_and_none_of_its_own(server, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", "max")
    request = Request(SONNET.name, "be brief", "hello", 2000, turns=(Exchange("a", "b"),), cache=True, effort="low")
    backends(Settings())["claude"].send(request)
    body = server.requests[0].body
    assert ["cache_control" in block for block in body["messages"][0]["content"]] == [False, True]
    assert (str(body).count("cache_control"), body["output_config"]["effort"]) == (1, "low")
