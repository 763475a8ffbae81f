"""Local models through the OpenAI-compatible server at OPENAI_BASE_URL: llama.cpp, LM Studio or vLLM."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends.interface import Reply, Request, Terms, is_loopback, refusal
from loopdev.router.backends.local_reply import CLOSING, Chunk, Reader, with_bounded_thinking
from loopdev.settings import Settings

if TYPE_CHECKING:
    import httpx

VARIABLE = "OPENAI_BASE_URL"
LLAMA_CPP, LM_STUDIO, VLLM = "llama.cpp", "LM Studio", "vLLM"

_TOO_LONG = re.compile(r"(?i)context[ _](size|length|window)|n_ctx|max_model_len|fewer output tokens")


@dataclass(frozen=True)
class _Served:
    """`continues`: it goes on from the start of a reply that we give it."""

    server: str
    window: int
    continues: bool = False


class LocalServer:
    """A proxy or a tunnel on loopback may bill, so only a server that shows itself to be one of the three is used."""

    def __init__(self, settings: Settings) -> None:
        self._stall, self._timeout = settings.stall_timeout, settings.request_timeout
        self._url = os.environ.get(VARIABLE, "").strip().rstrip("/")

    def check(self, model: str) -> None:
        self._served(model)

    def payer(self, model: str) -> str:
        return f"nobody: it runs in {self._served(model).server} on this machine"

    def terms(self, model: str) -> Terms:
        return Terms()

    def window(self, model: str) -> int | None:
        with suppress(BadInput):  # it has gone since the run began, which `send` will say
            return self._served(model).window
        return None

    def able(self) -> list[str]:
        return sorted(self._models, key=lambda name: "code" not in name.lower())

    def address(self) -> tuple[str, int | None]:
        return self._http.base_url.host, self._http.base_url.port

    def send(self, request: Request) -> Reply:
        try:
            served = self._served(request.model)
        except BadInput as error:
            return Reply(Ending.DOWN, str(error))
        return with_bounded_thinking(request, partial(self._generate, served))

    def _generate(self, served: _Served, request: Request, thinking: int) -> Reply:
        import httpx

        lead = request.lead if served.continues else ""
        reader = Reader(served.server, request, self._stall, self._timeout)
        sent = {"json": _body(served, request, thinking, lead), "headers": request.headers, "timeout": reader.patience}
        try:
            with self._http.stream("POST", "/v1/chat/completions", **sent) as response:  # type: ignore[arg-type]
                if not response.is_success:
                    return _refused(served.server, response)
                reply = reader.read(_chunks(response), thinking, lead)
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
            return reader.failure(error)
        # A server that makes room by dropping a part of the prompt says nothing of it, and only its counts tell.
        needed = reply.usage and reply.usage.input + (
            request.max_tokens if served.server == LM_STUDIO else reply.usage.output
        )
        if needed and needed > served.window:
            return Reply(Ending.TOO_LONG, f"{served.server} may have cut the prompt to its {served.window:,} tokens")
        return reply

    def _served(self, model: str) -> _Served:
        if model not in self._models:
            raise BadInput(f"the server at {VARIABLE} has no model {model!r} loaded. It has: {', '.join(self._models)}")
        return self._models[model]

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        if not self._url:
            raise BadInput(f"{VARIABLE} is not set")
        try:
            if not is_loopback(urlsplit(self._url).hostname or ""):
                raise BadInput(f"{VARIABLE} is no http:// address on this machine")
            key = os.environ.get("OPENAI_API_KEY")
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            fresh = httpx.Limits(max_keepalive_connections=0)  # llama.cpp may be closing the last one, unannounced
            return httpx.Client(
                base_url=self._url.removesuffix("/v1"), headers=headers, timeout=30, limits=fresh, trust_env=False
            )
        except (ValueError, httpx.InvalidURL) as error:
            raise BadInput(f"{VARIABLE} is no valid address: {error}") from None

    @cached_property
    def _models(self) -> dict[str, _Served]:
        import httpx

        try:
            listed = self._get("/v1/models").get("data") or []
            owners = {each.get("owned_by") for each in listed}
            if owners == {"llamacpp"}:
                server, found = LLAMA_CPP, dict(self._of_llama_cpp(listed))
            elif owners == {"vllm"}:
                server, found = VLLM, {each["id"]: _Served(VLLM, int(each["max_model_len"])) for each in listed}
            else:
                server, found = LM_STUDIO, dict(self._of_lm_studio())
        except httpx.HTTPError as error:
            raise BadInput(f"the server at {VARIABLE} does not answer ({str(error).splitlines()[0]})") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadInput(
                f"the server at {VARIABLE} does not show itself to be {LLAMA_CPP}, {LM_STUDIO} or {VLLM}, so it may "
                "bill. For Ollama, set OLLAMA_HOST. For any other, name its model and its price"
            ) from None
        if not found:
            raise BadInput(f"{server} has no model loaded, so its window is not known. Load one")
        return found

    def _of_llama_cpp(self, listed: list[dict[str, Any]]) -> Iterator[tuple[str, _Served]]:
        """In its router mode, each model has a status, and properties of its own once it is loaded."""
        for each in listed:
            if (status := each.get("status")) is None or status["value"] in ("loaded", "sleeping"):
                properties = self._get("/props", {"model": each["id"]} if status else None)
                may_think = "think" in properties.get("chat_template", "")
                window = int(properties["default_generation_settings"]["n_ctx"])
                yield each["id"], _Served(LLAMA_CPP, window, continues=not may_think)

    def _of_lm_studio(self) -> Iterator[tuple[str, _Served]]:
        for each in self._get("/api/v0/models", optional=True)["data"]:
            if each["state"] == "loaded" and each["type"] != "embeddings":
                yield each["id"], _Served(LM_STUDIO, int(each["loaded_context_length"]))

    def _get(self, path: str, query: dict[str, str] | None = None, *, optional: bool = False) -> dict[str, Any]:
        response = self._http.get(path, params=query)
        return {} if optional and response.is_error else dict(response.raise_for_status().json())


def _body(served: _Served, request: Request, thinking: int, lead: str) -> dict[str, Any]:
    if served.server == LM_STUDIO and request.turns:  # it would silently drop later messages, but never the first
        request = replace(request, prompt="\n\n".join((request.prompt, *map(str, request.turns))), turns=())
    schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    return {
        "model": request.model,
        "messages": [*request.messages, *([{"role": "assistant", "content": lead}] if lead else [])],
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "stream": True,
        "stream_options": {"include_usage": True},
        "chat_template_kwargs": {"enable_thinking": thinking > 0 and not lead},
        **({"stop": [CLOSING]} if lead else {}),
        **({"response_format": schema} if request.schema else {}),
    }


def _chunks(response: "httpx.Response") -> Iterator[Chunk]:
    """The counts come in an event of their own, after the one that ends the reply."""
    ending, usage = None, None
    for line in response.iter_lines():
        kind, _, data = line.partition(":")
        if kind not in ("data", "error") or data.strip() == "[DONE]":
            continue
        event = json.loads(data)
        if problem := event if kind == "error" else event.get("error"):
            yield Chunk(str(problem)[:500], ending=Ending.TOO_LONG if _TOO_LONG.search(str(problem)) else Ending.DOWN)
        if counts := event.get("usage"):
            usage = Usage(input=counts["prompt_tokens"], output=counts["completion_tokens"])
        for choice in event.get("choices") or ():
            delta, reason = choice.get("delta") or {}, choice.get("finish_reason")
            text, thought = delta.get("content") or "", delta.get("reasoning_content") or delta.get("reasoning") or ""
            if text or thought:
                yield Chunk(text, thought)
            ending = {"stop": Ending.COMPLETE, "length": Ending.CUT}.get(reason, ending)
    if ending:
        yield Chunk(ending=ending, usage=usage)


def _refused(server: str, response: "httpx.Response") -> Reply:
    message = f"{server}: {response.read().decode(errors='replace')[:500]}"
    if _TOO_LONG.search(message):
        return Reply(Ending.TOO_LONG, message)
    if response.status_code == 500:
        return Reply(Ending.DOWN, message)
    return refusal(response.status_code, message, response.headers.get("retry-after"))
