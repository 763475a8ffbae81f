"""A loopback stand-in for Anthropic's Messages API and Ollama's chat API that keeps its own bill.

The bill is what a provider would charge, whatever the client believes it spent.

    with StandIn(lambda request: Reply("hello")) as server:
        subprocess.run(command, env={**server.env, "PATH": path})
        print(server.bill)
"""

from __future__ import annotations

import json
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

from tests.support.billing import BYTES_PER_TOKEN, PromptCache, cost

LOCAL_MODELS = ("qwen3.5:9b", "ornith:9b")


@dataclass(frozen=True)
class Request:
    number: int
    local: bool
    body: dict[str, Any]
    credential: str
    headers: dict[str, str]  # by their names in lower case

    @property
    def text(self) -> str:
        """The system prompt and every message."""
        return "\n".join(
            as_text(part) for part in (self.body.get("system", ""), *(m["content"] for m in self.body["messages"]))
        )


@dataclass(frozen=True)
class Reply:
    text: str = ""
    status: int = 200
    thinking: int = 0  # unseen output tokens, charged on top of the text
    fill: bool = False  # charge for all of max_tokens, as long thinking does
    stop_reason: str = "end_turn"
    fault: Literal["drop", "drop_after_block", "stream_error", "stall", "crawl", None] = None
    headers: dict[str, str] = field(default_factory=dict)
    error: str = "api_error"  # the type of a refusal
    details: dict[str, str] = field(default_factory=dict)  # of a refusal
    usage: dict[str, Any] = field(default_factory=dict)  # reported in place of what was counted
    tool_calls: tuple[dict[str, Any], ...] = ()  # each a name and an input, in a reply that is not streamed


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, answer: Callable[[Request], Reply], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.answer = answer
        self.requests: list[Request] = []
        self.bill = 0.0
        self.usages: dict[int, dict[str, int]] = {}  # by request, for local ones too
        self.cache = PromptCache()
        self.models: tuple[str, ...] = LOCAL_MODELS
        self.library: tuple[str, ...] = LOCAL_MODELS  # what can be pulled
        self.capabilities = ["completion"]  # of the local models
        self.template = ""
        self.version = "0.33.0"  # Ollama's
        self.closing = threading.Event()
        self.lock = threading.Lock()
        url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", "OLLAMA_HOST": url}

    def __enter__(self) -> StandIn:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # clients may hang up
            super().handle_error(request, client_address)

    def charge(self, request: Request, tokens_in: int, tokens_out: int) -> dict[str, int]:
        with self.lock:
            usage = {**self.cache.usage(request.body, tokens_in), "output_tokens": tokens_out}
            self.usages[request.number] = usage
            self.bill += 0 if request.local else cost(request.body["model"], usage)
        return usage


class Handler(BaseHTTPRequestHandler):
    server: StandIn
    extra_headers: Mapping[str, str] = {}

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        details = {"family": "qwen", "parameter_size": "9B", "quantization_level": "Q4_K_M"}
        models = [{"name": m, "model": m, "size": 6 * 10**9, "details": details} for m in self.server.models]
        pages = {"/": {}, "/api/version": {"version": self.server.version}, "/api/ps": {"models": []}}
        page = {**pages, "/api/tags": {"models": models}}.get(self.path)
        self.send_json(404 if page is None else 200, page or {})

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body, path = json.loads(raw), self.path.partition("?")[0]
        tokens_in = len(raw) // BYTES_PER_TOKEN
        if path == "/v1/messages/count_tokens":
            return self.send_json(200, {"input_tokens": tokens_in})
        if path == "/api/pull":
            return self.pull(body["model"])
        if path.startswith("/api/") and body.get("model") not in self.server.models:
            return self.send_json(404, {"error": f"model '{body.get('model')}' not found"})
        if path == "/api/show":
            info = {"general.architecture": "qwen", "qwen.context_length": 32768}
            shown = {"model_info": info, "capabilities": self.server.capabilities, "template": self.server.template}
            return self.send_json(200, shown)
        if path not in ("/v1/messages", "/api/chat"):
            return self.send_json(404, {"error": "unknown path"})
        request = self.record(body, local=path == "/api/chat")
        reply = self.server.answer(request)
        self.extra_headers = reply.headers
        if reply.status != 200:
            error = (
                reply.text if request.local else {"type": reply.error, "message": reply.text, "details": reply.details}
            )
            return self.send_json(reply.status, {"type": "error", "error": error})
        return (self.ollama if request.local else self.anthropic)(request, reply, tokens_in)

    def record(self, body: dict[str, Any], *, local: bool) -> Request:
        headers = {name.lower(): value for name, value in self.headers.items()}
        credential = headers.get("x-api-key") or headers.get("authorization", "")
        with self.server.lock:
            self.server.requests.append(request := Request(len(self.server.requests), local, body, credential, headers))
        return request

    def ollama(self, request: Request, reply: Reply, tokens_in: int) -> None:
        body = request.body
        self.server.charge(request, tokens_in, len(reply.text) // BYTES_PER_TOKEN)
        head = {"model": body["model"], "created_at": "2026-01-01T00:00:00Z"}
        first = {**head, "message": {"role": "assistant", "content": reply.text}, "done": False}
        last = {
            **first,
            "done": True,
            "done_reason": "length" if reply.stop_reason == "max_tokens" else "stop",
            "prompt_eval_count": tokens_in,
            "eval_count": len(reply.text) // BYTES_PER_TOKEN,
        }
        if body.get("stream") is False:
            self.send_json(200, last)
            return
        self.begin(200, "application/x-ndjson")
        thought = json.dumps({**first, "message": {"role": "assistant", "content": "", "thinking": "hm "}})
        self.wfile.write(f"{thought}\n".encode() * (reply.thinking if body.get("think") else 0))
        self.wfile.write(json.dumps(first).encode() + b"\n")
        self.stall(reply)
        while reply.fault == "crawl" and not self.server.closing.wait(1.5):
            self.wfile.write(json.dumps({**first, "message": {"content": " "}}).encode() + b"\n")
        if reply.fault == "stream_error":
            self.wfile.write(b'{"error": "model runner has unexpectedly stopped"}\n')
        elif not reply.fault:
            self.wfile.write(json.dumps({**last, "message": {"role": "assistant", "content": ""}}).encode() + b"\n")

    def pull(self, model: str) -> None:
        self.begin(200, "application/x-ndjson")
        steps = [{"status": "pulling", "digest": "a", "total": 10**9, "completed": n * 10**8} for n in range(11)]
        found = model in self.server.library
        self.server.models = (*self.server.models, *[model] * found)
        for step in (*steps, {"status": "success"}) if found else [{"error": "file does not exist"}]:
            self.wfile.write(json.dumps(step).encode() + b"\n")

    def stall(self, reply: Reply) -> None:
        if reply.fault == "stall":
            self.server.closing.wait(600)

    def anthropic(self, request: Request, reply: Reply, tokens_in: int) -> None:
        body, written = request.body, len(reply.text) + sum(len(json.dumps(call)) for call in reply.tool_calls)
        limit = body["max_tokens"]
        tokens_out = limit if reply.fill else min(limit, written // BYTES_PER_TOKEN + 1 + reply.thinking)
        usage = {**self.server.charge(request, tokens_in, tokens_out), **reply.usage}
        message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": body["model"]}
        if not body.get("stream"):
            if reply.fault:  # charged, and the answer never arrives
                self.stall(reply)
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            calls = (
                {"type": "tool_use", "id": f"toolu_{request.number}_{n}", **c} for n, c in enumerate(reply.tool_calls)
            )
            content = [{"type": "text", "text": reply.text}, *calls]
            self.send_json(200, {**message, "content": content, "stop_reason": reply.stop_reason, "usage": usage})
            return
        self.begin(200, "text/event-stream")
        self.event("message_start", message={**message, "content": [], "usage": {**usage, "output_tokens": 1}})
        self.event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        self.event("content_block_delta", index=0, delta={"type": "text_delta", "text": reply.text})
        if reply.fault == "stream_error":
            self.event("error", error={"type": "overloaded_error", "message": "Overloaded"})
            return
        self.stall(reply)
        if reply.fault != "drop":
            self.event("content_block_stop", index=0)
        if reply.fault:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        self.event(
            "message_delta", delta={"stop_reason": reply.stop_reason}, usage={"output_tokens": usage["output_tokens"]}
        )
        self.event("message_stop")

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        for name, value in self.extra_headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, status: int, value: object) -> None:
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(value).encode())

    def event(self, kind: str, **fields: object) -> None:
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


def as_text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text") or json.dumps(part) for part in content)
