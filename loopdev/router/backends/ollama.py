"""Local models through Ollama's native API."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from packaging.version import Version

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends.interface import Reply, Request, Terms, is_loopback, refusal
from loopdev.router.backends.local_reply import CLOSING, Chunk, Reader, with_bounded_thinking
from loopdev.settings import Settings

if TYPE_CHECKING:
    import httpx
    import ollama

# The best published coder first. One model does every role, so that Ollama never has to swap.
PREFERRED = ("ornith:9b", "qwen3.5:9b", "qwen2.5-coder:7b")
_NEEDS = {"ornith": Version("0.30.11"), "qwen3.5": Version("0.17.1")}  # the first Ollama that runs each
_HONOURS_FORMAT = Version("0.31.2")  # before it, a chat with Qwen3.5 or Ornith ignores `format` unless they think
# A template that writes an empty thought when thinking is off, as Qwen3's does.
_CLOSES_THINKING = re.compile(r"not \$?\.Think\b[^}]*}}\s*<think>\s*</think>")
_CLOUD = "Ollama's cloud, which bills what the cap cannot see"


@dataclass(frozen=True)
class _Shown:
    window: int
    capabilities: tuple[str, ...]
    template: str
    requires: str  # the oldest Ollama that runs it, if it says
    ignores_format: bool


class Ollama:
    def __init__(self, settings: Settings, host: str | None = None) -> None:
        self._host = host
        self._max_window, self._stall, self._timeout = (
            settings.ollama_window,
            settings.stall_timeout,
            settings.request_timeout,
        )
        self._shown: dict[str, _Shown] = {}

    def check(self, model: str) -> None:
        if model not in self._installed and f"{model}:latest" not in self._installed:
            have = ", ".join(self._installed) or "none"
            raise BadInput(f"Ollama has no local model {model!r} (installed: {have}). Type: ollama pull {model}")
        if problem := self._unable(model):
            raise BadInput(f"ollama/{model} {problem}")

    def payer(self, model: str) -> str:
        return f"nobody: it runs at {self._http.base_url}"

    def terms(self, model: str) -> Terms:
        return Terms()

    def window(self, model: str) -> int:
        try:
            return self._show(model).window
        except BadInput:  # it has gone since the run began, which `send` will say
            return self._max_window

    def able(self) -> list[str]:
        """The best first: a preferred one, else a coding model, else the largest."""
        sizes = self._installed
        ranked = sorted(sizes, key=lambda name: ("code" in name.lower(), sizes[name]), reverse=True)
        names = dict.fromkeys((*(name for name in PREFERRED if name in sizes), *ranked))
        if able := [name for name in names if not self._unable(name)]:
            return able
        raise BadInput("Ollama has no model that it can run and that can write. Type: loopdev setup")

    def send(self, request: Request) -> Reply:
        try:
            shown = self._show(request.model)
        except BadInput as error:
            return Reply(Ending.DOWN, str(error))
        return with_bounded_thinking(request, partial(self._generate, shown))

    def _generate(self, shown: _Shown, request: Request, thinking: int) -> Reply:
        import httpx

        can_think = "thinking" in shown.capabilities
        # Only where it cannot land inside the thinking.
        lead = request.lead if not can_think or (not thinking and _CLOSES_THINKING.search(shown.template)) else ""
        route, question = _question(request, lead, shown.template)
        if request.schema and shown.ignores_format and not (thinking or request.turns):
            route, question = "/api/generate", {"system": request.system, "prompt": request.prompt}
        options = {"num_ctx": shown.window, "num_predict": request.max_tokens, "temperature": request.temperature}
        body = {
            "model": request.model,
            **question,
            # Otherwise Ollama drops the start of a prompt that is too long, and answers as if it had read it.
            "truncate": False,
            "shift": False,
            "options": {**options, **({"stop": [CLOSING]} if lead else {})},
            **({"think": thinking > 0} if can_think else {}),
            **({"format": request.schema} if request.schema else {}),
        }
        reader = Reader("Ollama", request, self._stall, self._timeout)
        try:
            with self._http.stream(
                "POST", route, json=body, headers=request.headers, timeout=reader.patience
            ) as response:
                return reader.read(_chunks(response), thinking, lead) if response.is_success else _refused(response)
        except (httpx.HTTPError, ValueError) as error:
            return reader.failure(error)

    def address(self) -> tuple[str, int | None]:
        return self._http.base_url.host, self._http.base_url.port

    @cached_property
    def version(self) -> Version | None:
        """None where it does not say, as a build from source does not."""
        with suppress(BadInput, ValueError, TypeError):
            return version if any((version := Version(self._said_version)).release) else None
        return None

    @cached_property
    def _said_version(self) -> str:
        return str(self._json("GET", "/api/version").get("version"))

    @cached_property
    def _http(self) -> "httpx.Client":
        """The client's own connection, since its chat() has no way to send `truncate`."""
        http: httpx.Client = client(self._host)._client
        return http

    @cached_property
    def _installed(self) -> dict[str, int]:
        """Without those that a local Ollama only passes on to its cloud."""
        if f".{self._http.base_url.host}".endswith(".ollama.com"):
            raise BadInput(f"OLLAMA_HOST is {_CLOUD}. Unset it, or name an Ollama of your own")
        listed = self._json("GET", "/api/tags").get("models") or []
        # Behind a proxy too, the cloud has no version and lists no model's file format.
        if (
            listed
            and not any((model.get("details") or {}).get("format") for model in listed)
            and self._is_unversioned()
        ):
            raise BadInput(f"OLLAMA_HOST leads to {_CLOUD}. Unset it, or name an Ollama of your own")
        return {model["name"]: model.get("size", 0) for model in listed if not model.get("remote_host")}

    def _is_unversioned(self) -> bool:
        with suppress(BadInput):
            return self._said_version == "0.0.0"
        return False

    def _unable(self, model: str) -> str:
        shown = self._show(model)
        if "completion" not in shown.capabilities:
            return "cannot write text. Type: loopdev setup"
        if not runs(model, self.version, shown.requires):
            return f"needs a newer Ollama than {self.version}. Get one from https://ollama.com, or type: loopdev setup"
        return ""

    def _show(self, model: str) -> _Shown:
        """Every request passes here, so a resumed run too is kept from the cloud."""
        if model not in self._shown:
            is_listed = model in self._installed or f"{model}:latest" in self._installed
            shown = self._json("POST", "/api/show", {"model": model})
            if shown.get("remote_host") or (not is_listed and re.search(r"(?i)[:-]cloud$", model)):
                raise BadInput(f"ollama/{model} runs in {_CLOUD}. Name a local model")
            info = shown.get("model_info") or {}
            limits = [value for key, value in info.items() if key.endswith(".context_length")]
            capabilities = tuple(shown.get("capabilities") or ["completion"])
            is_affected = str(info.get("general.architecture")).startswith("qwen35") and "thinking" in capabilities
            self._shown[model] = _Shown(
                min([self._max_window, *limits]),
                capabilities,
                shown.get("template") or "",
                shown.get("requires") or "",
                ignores_format=is_affected and self.version is not None and self.version < _HONOURS_FORMAT,
            )
        return self._shown[model]

    def _json(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        import httpx

        try:
            return dict(self._http.request(method, path, json=body).raise_for_status().json())
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise BadInput(
                f"Ollama does not answer ({cause}). Type `ollama serve` or `loopdev setup`, or set OLLAMA_HOST"
            ) from None


def client(host: str | None = None, timeout: float | None = 30) -> "ollama.Client":
    """At `host`, or else at OLLAMA_HOST. One on this machine is reached past any proxy."""
    import ollama
    from ollama._client import _parse_host

    address = _parse_host(host or os.environ.get("OLLAMA_HOST"))
    return ollama.Client(address, timeout=timeout, trust_env=not is_loopback(urlsplit(address).hostname or ""))


def runs(model: str, version: Version | None, requires: str = "") -> bool:
    """Whether that Ollama is new enough for `model`, as far as is known."""
    needed = [least for family, least in _NEEDS.items() if model.startswith(family)]
    with suppress(ValueError):
        needed.append(Version(requires))
    return version is None or all(Version(version.base_version) >= least for least in needed)


def _question(request: Request, lead: str, template: str) -> tuple[str, dict[str, object]]:
    """The route, and the words as it takes them.

    A template of messages alone may close the model's turn after `lead`, so there `lead` is added to the template.
    """
    if lead and ".Messages" in template and ".Response" not in template:
        continued = template + "{{ " + json.dumps(lead, ensure_ascii=False) + " }}"
        return "/api/generate", {"system": request.system, "prompt": request.prompt, "template": continued}
    return "/api/chat", {"messages": [*request.messages, *([{"role": "assistant", "content": lead}] if lead else [])]}


def _chunks(response: "httpx.Response") -> Iterator[Chunk]:
    for line in map(json.loads, filter(None, response.iter_lines())):
        message = line.get("message", {})
        chunk = Chunk(line.get("response") or message.get("content", ""), message.get("thinking", ""))
        if "error" in line:
            yield Chunk(str(line["error"]), ending=Ending.DOWN)
        elif line.get("done"):
            usage = Usage(input=line.get("prompt_eval_count", 0), output=line.get("eval_count", 0))
            yield replace(
                chunk, ending=Ending.CUT if line.get("done_reason") == "length" else Ending.COMPLETE, usage=usage
            )
        else:
            yield chunk


def _refused(response: "httpx.Response") -> Reply:
    message, status = f"Ollama: {response.read().decode(errors='replace')[:500]}", response.status_code
    if status == 400 and "context" in message:
        return Reply(Ending.TOO_LONG, message)
    # 500 is how it says that the model does not fit in memory, or that its runner has died.
    return (
        Reply(Ending.DOWN, message) if status == 500 else refusal(status, message, response.headers.get("retry-after"))
    )
