"""llama.cpp, LM Studio and vLLM at OPENAI_BASE_URL, and what differs between Ollamas."""

import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import psutil
import pytest

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router import local_model
from loopdev.router.backends import backends
from loopdev.router.backends.interface import Exchange, Request
from loopdev.router.models import Role
from loopdev.router.prompt import Prompt
from loopdev.router.router import Router
from loopdev.router.routing import choose, local_models
from loopdev.settings import Settings
from tests.support.ledgers import new_ledger
from tests.support.providers import LocalServer
from tests.support.repo import FEATURE_TESTS
from tests.support.script import FEATURE, QUICK, Script
from tests.support.servers import Served
from tests.support.standin import Reply

KINDS = ["llama.cpp", "LM Studio", "vLLM"]


@pytest.fixture(params=KINDS)
def local(request, monkeypatch):
    with LocalServer(request.param, lambda request: Reply("fine")) as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.env["OPENAI_BASE_URL"])
        monkeypatch.delenv("no_proxy")  # so the proxy, which is closed, would get it
        yield served


def send(backend="local", model="coder", prompt="hello", **fields):
    return backends(Settings())[backend].send(Request(model, "be brief", prompt, 2000, **fields))


def installed():
    models, why_not = local_models(backends(Settings()))
    return [str(model) for model in models] or why_not


def test_it_is_found_with_its_real_window_and_streams(local):
    assert (installed(), backends(Settings())["local"].window("coder")) == (["local/coder"], 8192)
    reply = send(schema={"type": "object"})
    assert (reply.ending, reply.text, reply.usage) == (Ending.COMPLETE, "fine", Usage(input=5, output=7))
    body = local.requests[0].body
    assert (body["stream"], body["response_format"]["json_schema"]["schema"]) == (True, {"type": "object"})


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        (Reply("half", stop_reason="max_tokens"), Ending.CUT),
        (Reply("looks whole", fault="drop"), Ending.DOWN),
        (Reply("half", fault="stream_error"), Ending.TOO_LONG),
        (Reply("and so on, " * 100, fault="drop"), Ending.CUT),
        (Reply("Loading model", status=503), Ending.BUSY),
        (Reply("Invalid API Key", status=401), Ending.DENIED),
    ],
    ids=lambda value: value.text[:9] if isinstance(value, Reply) else "",
)
def test_only_a_reply_that_the_server_ended_is_complete(local, reply, ending):
    local.answer = lambda request: reply
    assert send().ending is ending


def test_a_prompt_is_never_cut_silently_but_sent_again_shorter(local):
    assert send(prompt="x" * 30_000).ending is Ending.TOO_LONG
    available = backends(Settings())
    router = Router(new_ledger(0), choose([Role.CODE], {}, Decimal(0), available, Settings()), available)
    router.ask("a", Role.CODE, Prompt("s", "t", tuple(f"{n} " + "x" * 3000 for n in range(10))))
    assert "did not fit" in local.requests[-1].text


def test_lm_studio_gets_a_conversation_as_the_one_message_that_it_never_drops(local):
    send(turns=(Exchange("said", "result"),))
    (request,) = local.requests
    assert (len(request.body["messages"]), "result" in request.text) == (2 if local.kind == "LM Studio" else 4, True)


def test_its_thinking_is_bounded(local):
    local.answer = lambda request: Reply("Done.", thinking=9000)
    assert send(effort="medium").text == "Done."
    assert [each.text.count("hm ") for each in local.requests] == [0, 512]


@pytest.mark.slow
def test_the_variable_alone_is_enough_for_a_free_run(loopdev, repo, local):
    repo.write({"tests/test_discount.py": FEATURE_TESTS})
    local.answer = Script()
    ran = loopdev(*QUICK, "--json", FEATURE)
    assert (ran.code, ran.json["spent_usd"], "local/coder" in ran.err) == (0, 0, True)


def test_any_other_server_may_bill_and_is_not_taken_for_free(monkeypatch):
    with LocalServer("a proxy", lambda request: Reply("fine")) as proxy:
        monkeypatch.setenv("OPENAI_BASE_URL", proxy.env["OPENAI_BASE_URL"])
        assert "so it may bill" in installed()
        assert (send().ending, proxy.requests) == (Ending.DOWN, [])


@pytest.mark.parametrize("address", ["https://gpu.example/v1", "localhost:8080", "http://[::1", "http://127.0.0.1:x"])
def test_an_address_that_is_elsewhere_or_is_none_is_not_asked(monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    assert "OPENAI_BASE_URL is no " in installed()


def test_lm_studios_window_is_unknown_until_a_model_is_loaded(monkeypatch):
    with LocalServer("LM Studio", None) as served:
        served.is_loaded = False
        monkeypatch.setenv("OPENAI_BASE_URL", served.env["OPENAI_BASE_URL"])
        assert "LM Studio has no model loaded" in installed()


def test_a_proxy_does_not_get_the_requests_for_an_ollama_on_this_machine(server, monkeypatch, loopdev):
    monkeypatch.delenv("no_proxy")
    server.answer = lambda request: Reply("fine")
    assert (send("ollama", "ornith:9b").text, loopdev("setup", "--model", "ornith:9b").code) == ("fine", 0)


class OllamasCloud(Served):
    asked = False

    def answer(self, method, path, body):
        self.asked |= path == "/api/chat"
        listed = {"models": [{"name": "gpt-oss:120b", "size": 0, "details": {"format": ""}}]}
        return 200, {"/api/version": {"version": "0.0.0"}, "/api/tags": listed}.get(path, {})


def test_ollamas_cloud_is_refused_by_its_address_and_behind_a_proxy(monkeypatch):
    with OllamasCloud() as cloud:
        for host in ("https://ollama.com", f"http://{cloud.host}"):
            monkeypatch.setenv("OLLAMA_HOST", host)
            assert "Ollama's cloud, which bills" in installed()
            assert (send("ollama", "gpt-oss:120b").ending, cloud.asked) == (Ending.DOWN, False)


@pytest.mark.parametrize(
    ("version", "coder"), [("0.24.0", "qwen3.5:9b"), ("0.30.11", "ornith:9b"), ("0.31.0-rc1", "ornith:9b")]
)
def test_the_best_model_that_this_ollama_can_run_is_pulled_and_used(loopdev, server, monkeypatch, version, coder):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=16e9))
    server.version = version
    assert installed()[0] == f"ollama/{coder}"
    server.models = ()
    assert (loopdev("setup").code, server.models) == (0, (coder,))


def test_a_named_model_that_this_ollama_cannot_run_is_refused(server):
    server.version = "0.24.0"
    with pytest.raises(BadInput, match=r"needs a newer Ollama than 0\.24\.0"):
        backends(Settings())["ollama"].check("ornith:9b")


def test_setup_counts_a_gpus_memory(loopdev, server, monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 8192\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=7e9))
    assert "7 GB of memory and 9 GB on its GPU have room for ornith:9b" in loopdev("setup", "--dry-run").out


class Versioned(Served):
    """An Ollama with Qwen3.5, which from 0.34.1 refuses to quantize, as its server/create.go does."""

    def __init__(self, version):
        super().__init__()
        self.version, self.posted = version, {}

    def answer(self, method, path, body):
        self.posted[path] = body
        if path == "/api/create" and body.get("quantize") and self.version >= "0.34.1":
            return 400, {"error": 'unsupported quantize type "q4_K_M"'}
        shown = {"capabilities": ["completion", "thinking"], "model_info": {"general.architecture": "qwen35"}}
        pages = {"/api/version": {"version": self.version}, "/api/show": shown, "/api/tags": {"models": []}}
        return 200, pages.get(path, {"status": "success", "done": True, "response": "{}"})


@pytest.mark.parametrize(("version", "route"), [("0.24.0", "/api/generate"), ("0.31.2", "/api/chat")])
def test_a_schema_goes_by_the_route_on_which_this_ollama_honours_it(monkeypatch, version, route):
    with Versioned(version) as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.host)
        assert send("ollama", "qwen3.5:9b", schema={"type": "object"}).ending is Ending.COMPLETE
    assert (ollama.posted[route]["format"], ollama.posted[route]["think"]) == ({"type": "object"}, False)


@pytest.mark.parametrize(
    ("version", "repository", "file"),
    [("0.24.0", local_model.DEFAULT, "model.safetensors"), ("0.34.1", f"{local_model.DEFAULT}-GGUF", "m-q4_k_m.gguf")],
)
def test_the_demo_downloads_only_what_this_ollama_can_import(monkeypatch, tmp_path, version, repository, file):
    downloaded = []

    def download(name, allow_patterns, ignore_patterns):
        downloaded.append(name)
        for each in ("model.safetensors", "m-q4_k_m.gguf", "m-f16.gguf"):
            (tmp_path / each).write_text(json.dumps({}))
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with Versioned(version) as ollama:
        local_model.import_model(local_model.DEFAULT, ollama.host)
    assert (downloaded, list(ollama.posted["/api/create"]["files"])) == ([repository], [file])


def test_a_connection_that_the_server_is_closing_is_not_used_again(monkeypatch):
    """llama.cpp closes one a moment after its reply, without saying that it will."""

    class Closing(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            listed = [{"id": "coder", "owned_by": "llamacpp"}]
            body = json.dumps({"data": listed, "default_generation_settings": {"n_ctx": 4096}}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            self.rfile.readline()
            self.close_connection = True

    with ThreadingHTTPServer(("127.0.0.1", 0), Closing) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        try:
            assert backends(Settings())["local"].window("coder") == 4096
        finally:
            server.shutdown()
