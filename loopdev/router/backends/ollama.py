"""Local models through Ollama's native API."""

import json
import re
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends.interface import Reply, Request, also_told, refusal
from loopdev.settings import Settings
from loopdev.wording import counted

if TYPE_CHECKING:
    import httpx
    import ollama

CRAWL_SECONDS = 30  # after this long at under a token a second, a model is crawling
LOOP_CHARACTERS, LOOP_TIMES = 600, 5  # a piece repeated for that long, and that often, is repeated for ever
TABLE_CHARACTERS = 8000  # equal rows of data, or numbers on one line, may go on for that long
_ROW = re.compile(r"[\[({|\"'<\d-].*|\S*[,;\t].*,.*|.*,|")
_CLOSING = "\n```\n"
THINKING = {"medium": 512, "high": 2048}  # tokens, by effort
PREFERRED_CODERS = ("qwen3.5:9b", "qwen2.5-coder:7b")
PREFERRED_WRITERS = ("ornith:9b", "qwen2.5-coder:7b")


@dataclass
class _ThoughtEnough(Exception):
    thoughts: str


@dataclass(frozen=True)
class _Shown:
    window: int
    capabilities: tuple[str, ...]
    template: str


class Ollama:
    may_cache = False

    def __init__(self, settings: Settings) -> None:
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
        if "completion" not in self._show(model).capabilities:
            raise BadInput(f"ollama/{model} cannot write text. Type: ollama pull {PREFERRED_CODERS[0]}")

    def payer(self) -> str:
        return f"nobody: it runs at {self._http.base_url}"

    def window(self, model: str) -> int:
        try:
            return self._show(model).window
        except BadInput:  # it has gone since the run began, which `send` will say
            return self._max_window

    def able(self) -> list[str]:
        return [name for name in self._installed if "completion" in self._show(name).capabilities]

    def best(self, preferred: tuple[str, ...]) -> str:
        """The first of `preferred` that is installed, else a coding model, else the largest."""
        sizes = self._installed
        ranked = sorted(sizes, key=lambda name: ("code" in name.lower(), sizes[name]), reverse=True)
        for name in (*(name for name in preferred if name in sizes), *ranked):
            if "completion" in self._show(name).capabilities:
                return name
        raise BadInput(f"Ollama has no model that can write. Type: ollama pull {preferred[0]}")

    def send(self, request: Request) -> Reply:
        """A model that thinks past its allowance is stopped, and asked for its answer with thinking off."""
        try:
            shown = self._show(request.model)
        except BadInput as error:
            return Reply(Ending.DOWN, str(error))
        allowance = min(THINKING.get(request.effort or "low", 0), request.max_tokens // 2)
        try:
            return self._generate(request, shown, allowance if "thinking" in shown.capabilities else 0)
        except _ThoughtEnough as stopped:
            reply = self._generate(_to_answer(request, stopped.thoughts, allowance), shown, 0)
        usage = reply.usage and reply.usage.model_copy(update={"output": reply.usage.output + allowance})
        return replace(reply, usage=usage)

    def _generate(self, request: Request, shown: _Shown, thinking: int) -> Reply:
        import httpx

        lead = "" if "thinking" in shown.capabilities else request.lead  # there, it could land inside the thinking
        route, question = _question(request, lead, shown.template)
        options = {"num_ctx": shown.window, "num_predict": request.max_tokens, "temperature": request.temperature}
        body = {
            "model": request.model,
            **question,
            # Otherwise Ollama drops the start of a prompt that is too long, and answers as if it had read it.
            "truncate": False,
            "shift": False,
            "options": {**options, **({"stop": [_CLOSING]} if lead else {})},
            **({"think": thinking > 0} if "thinking" in shown.capabilities else {}),
            **({"format": request.schema} if request.schema else {}),
        }
        patience = self._stall if request.impatient else self._timeout
        try:
            with self._http.stream("POST", route, json=body, headers=request.headers, timeout=patience) as response:
                if not response.is_success:
                    return _refused(response)
                judged_after = min(CRAWL_SECONDS, patience) if request.impatient else self._timeout
                seen = "\n".join(message["content"] for message in request.messages if message["role"] == "user")
                reply = _read(response, seen, self._timeout, judged_after, thinking)
                return replace(reply, text=_whole(lead, reply.text)) if lead and reply.ending.answered else reply
        except httpx.TimeoutException:
            return Reply(Ending.DOWN, f"Ollama said nothing for {patience} s")
        except (httpx.HTTPError, ValueError) as error:
            return Reply(Ending.DOWN, f"Ollama has gone away ({error})")

    @property
    def address(self) -> tuple[str, int | None]:
        return self._http.base_url.host, self._http.base_url.port

    @cached_property
    def client(self) -> "ollama.Client":
        import ollama

        return ollama.Client(timeout=30)

    @property
    def _http(self) -> "httpx.Client":
        """The client's own connection, since its chat() has no way to send `truncate`."""
        http: httpx.Client = self.client._client
        return http

    @cached_property
    def _installed(self) -> dict[str, int]:
        # A model with a remote host is Ollama's paid cloud, which the cap cannot see.
        listed = self._json("GET", "/api/tags").get("models") or []
        return {model["name"]: model.get("size", 0) for model in listed if not model.get("remote_host")}

    def _show(self, model: str) -> _Shown:
        if model not in self._shown:
            shown = self._json("POST", "/api/show", {"model": model})
            limits = [
                value for key, value in (shown.get("model_info") or {}).items() if key.endswith(".context_length")
            ]
            capabilities = tuple(shown.get("capabilities") or ["completion"])
            self._shown[model] = _Shown(min([self._max_window, *limits]), capabilities, shown.get("template") or "")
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


def _question(request: Request, lead: str, template: str) -> tuple[str, dict[str, object]]:
    """The route, and the words as it takes them.

    A template of messages alone may close the model's turn after `lead`, so there `lead` is added to the template.
    """
    if lead and ".Messages" in template and ".Response" not in template:
        continued = template + "{{ " + json.dumps(lead, ensure_ascii=False) + " }}"
        return "/api/generate", {"system": request.system, "prompt": request.prompt, "template": continued}
    return "/api/chat", {"messages": [*request.messages, *([{"role": "assistant", "content": lead}] if lead else [])]}


def _to_answer(request: Request, thoughts: str, spent: int) -> Request:
    """The request again, with the thinking that `spent` tokens have bought."""
    more = f"\n\n# Your thinking so far\n{thoughts}\n\nThere is no time for more. Give your reply now."
    request = replace(request, max_tokens=request.max_tokens - spent)
    if not request.turns:
        return replace(request, prompt=request.prompt + more)
    return replace(request, turns=also_told(request.turns, more))


def _read(response: "httpx.Response", prompt: str, timeout: int, judged_after: int, thinking: int) -> Reply:
    """Ollama sends its headers with the first token, so loading and reading the prompt are over by now."""
    parts, thoughts, began = [], [], time.monotonic()
    for chunk in map(json.loads, filter(None, response.iter_lines())):
        if "error" in chunk:
            return Reply(Ending.DOWN, f"Ollama: {chunk['error']}")
        parts.append(chunk.get("response") or chunk.get("message", {}).get("content", ""))
        if thought := chunk.get("message", {}).get("thinking"):
            thoughts.append(thought)
            if len(thoughts) == thinking:  # a chunk is a token
                raise _ThoughtEnough("".join(thoughts))
        if chunk.get("done"):
            usage = Usage(input=chunk.get("prompt_eval_count", 0), output=chunk.get("eval_count", 0))
            return Reply(Ending.CUT if chunk.get("done_reason") == "length" else Ending.COMPLETE, "".join(parts), usage)
        if len(parts) % 16 == 1 and (loop := _loop("".join(parts[-TABLE_CHARACTERS:]), prompt)):
            # Hanging up stops the model. White space after a finished answer spoils nothing.
            return Reply(Ending.CUT if loop.strip() else Ending.COMPLETE, "".join(parts), Usage(output=len(parts)))
        if (seconds := time.monotonic() - began) > timeout or seconds > max(judged_after, len(parts)):
            return Reply(Ending.DOWN, f"Ollama is crawling: {counted(len(parts), 'token')} in {seconds:.0f} s")
    return Reply(Ending.DOWN, "Ollama's reply stopped before its end")


def _loop(text: str, prompt: str = "") -> str:
    """The piece that `text` ends by repeating, for longer than any code would, and not as a copy of the prompt."""
    for size in range(1, min(len(text) // LOOP_TIMES, 1000) + 1):
        length = max(size * LOOP_TIMES, LOOP_CHARACTERS)
        if _repeats(text, size, length):
            is_table = text[-size:].strip() and _is_table(text[-length:])
            if text[-length:].strip() and text[-length:] in prompt:
                return ""
            return text[-size:] if not is_table or _repeats(text, size, TABLE_CHARACTERS) else ""
    return ""


def _is_table(text: str) -> bool:
    lines = text.split("\n")[1:-1]
    return (
        all(_ROW.fullmatch(line.strip()) for line in lines)
        if lines
        else not re.search(r"[A-Za-z]{2} [A-Za-z]", text) and "," in text
    )


def _repeats(text: str, size: int, length: int) -> bool:
    return len(text) >= length and text[-length:-size] == text[size - length :]


def _whole(lead: str, text: str) -> str:
    """The reply from its start, whether the model went on from `lead` or began anew."""
    if not text.strip():
        return text
    if re.search(r"(?m)\A\s*```|^ {0,3}(?:```|~~~).*\n\s*\S|^</think", text):
        return text + _CLOSING * (len(re.findall(r"(?m)(?:^ {0,3}|</think>)```", text)) % 2)
    start, _, indent = lead.rpartition("\n")
    if re.match(r"\s*^(?:async def|def|class|from|import|@)", text, re.MULTILINE):  # anew, and with no fence
        lead = lead.partition("\n")[0] + "\n"
    elif indent and text.startswith(indent):  # a whole line, from a server that did not go on in ours
        lead = f"{start}\n"
    return lead + text.rstrip().removesuffix("```").rstrip() + _CLOSING


def _refused(response: "httpx.Response") -> Reply:
    message, status = f"Ollama: {response.read().decode(errors='replace')[:500]}", response.status_code
    if status == 400 and "context" in message:
        return Reply(Ending.TOO_LONG, message)
    # 500 is how it says that the model does not fit in memory, or that its runner has died.
    return (
        Reply(Ending.DOWN, message) if status == 500 else refusal(status, message, response.headers.get("retry-after"))
    )
