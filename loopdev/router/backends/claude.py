"""Claude through claude-agent-sdk, held to one billable request per call."""

import asyncio
import json
import os
import shlex
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from shutil import which
from threading import Thread
from typing import TYPE_CHECKING, Any

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending
from loopdev.router.backends.interface import Reply, Request, text_blocks
from loopdev.settings import Settings
from loopdev.workspace import process, watchdog

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions

# Left to itself the SDK retries, continues a cut reply and changes model, each time at a price.
_ONE_REQUEST = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_EXTRA_BODY": "{}",
    "DISABLE_COMPACT": "1",
    "DISABLE_PROMPT_CACHING": "1",  # it would mark a message of its own that differs each time, so we set the mark
    "MAX_THINKING_TOKENS": "",
    # A Claude Code that started us leaves these, and they would tie ours to its session and its editor.
    **dict.fromkeys(("CLAUDECODE", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION_ID"), ""),
}
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


@dataclass(frozen=True)
class _Account:
    description: str
    env: dict[str, str]


class Claude:
    may_cache = False

    def __init__(self, settings: Settings) -> None:
        self._wanted, self._stall, self._timeout = (
            settings.claude_auth,
            settings.stall_timeout,
            settings.request_timeout,
        )

    def check(self, model: str) -> None:
        self.payer()

    def payer(self) -> str:
        return self._account.description

    def window(self, model: str) -> None:
        return None

    def send(self, request: Request) -> Reply:
        """In a thread, so that Ctrl-C can end the SDK's program at once: left to the SDK, that takes seconds."""
        from loopdev.router.backends.claude_stream import Stream

        stream, done = Stream(), SimpleQueue[Reply]()
        # The SDK takes no earlier reply of the model's, so a conversation is one message with a block for each turn.
        content = text_blocks((request.prompt, *map(str, request.turns)), cache=request.cache)

        def query(options: "ClaudeAgentOptions") -> None:
            reply = Reply(Ending.BROKEN, "the SDK failed")
            try:
                reply = asyncio.run(stream.read(content, options, self._stall, self._timeout))
            finally:
                done.put(reply)

        with tempfile.TemporaryDirectory() as empty, watchdog.family() as mark:
            thread = Thread(target=query, args=[self._options(request, empty, mark, stream.logged)], daemon=True)
            thread.start()
            reply = done.get()
            thread.join()
            return reply

    @cached_property
    def _account(self) -> _Account:
        """The SDK would let an inherited key win over a login. Here a key does so only by a choice, and aloud."""
        key = next((name for name in _KEYS if os.environ.get(name)), None)
        gateway = os.environ.get("ANTHROPIC_BASE_URL")
        keyless = dict.fromkeys(_KEYS, "")
        status = _auth_status(keyless)
        login = status.get("loggedIn")
        # A key that comes with a gateway is meant for it, and a login's token must not be sent there instead.
        if key and (self._wanted == "key" or (self._wanted == "auto" and (gateway or not login))):
            instead = ", NOT your Claude login (LOOPDEV_CLAUDE_AUTH=login changes that)" if login else ""
            return _Account(f"the API key in {key}{', through ANTHROPIC_BASE_URL' if gateway else ''}{instead}", {})
        if self._wanted == "key":
            raise BadInput("claude_auth is `key`, and ANTHROPIC_API_KEY is not set")
        if not login:
            raise BadInput(f"Claude has no login. Type `{login_command()}`, or set ANTHROPIC_API_KEY")
        if status.get("apiProvider", "firstParty") != "firstParty":
            return _Account(f"your {status['apiProvider']} account, counted at Anthropic's list prices", keyless)
        ignored = f"; {key} is set and is ignored (LOOPDEV_CLAUDE_AUTH=key uses it)" if key else ""
        return _Account(f"your Claude login, counted at list prices{ignored}", keyless)

    def _options(
        self, request: Request, folder: str, mark: dict[str, str], log: Callable[[str], None]
    ) -> "ClaudeAgentOptions":
        from claude_agent_sdk import ClaudeAgentOptions

        ours = (f"{name}: {value}" for name, value in request.headers.items())
        headers = {_HEADERS: "\n".join([*os.environ.get(_HEADERS, "").splitlines(), *ours])}
        limits = {
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_tokens),
            "CLAUDE_CODE_EFFORT_LEVEL": "",  # an inherited one would win over ours
            "API_TIMEOUT_MS": str(self._timeout * 1000),
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(self._stall * 1000),
            "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS": str(self._stall * 1000),
        }
        return ClaudeAgentOptions(
            model=request.model,
            system_prompt=request.system,
            tools=[],
            setting_sources=[],
            strict_mcp_config=True,
            verbatim_prompts=True,
            max_turns=1,
            max_budget_usd=1e-9,  # checked after each reply, so it ends the query at the first one
            effort=request.effort or "medium",
            include_partial_messages=True,
            cwd=folder,
            extra_args={"no-session-persistence": None, "debug-to-stderr": None},
            stderr=log,
            env={**_ONE_REQUEST, **self._account.env, **limits, **headers, **mark, "ANTHROPIC_LOG": "debug"},
        )


def login_command() -> str:
    return shlex.join(["claude" if which("claude") else _program(), "auth", "login"])


def _program() -> str:
    """The SDK's own copy of Claude Code, found without the second that importing the SDK takes."""
    spec = find_spec("claude_agent_sdk")
    bundled = Path(spec.origin).parent / "_bundled" if spec and spec.origin else None
    return (bundled and which("claude", path=bundled)) or "claude"


def _auth_status(overrides: dict[str, str]) -> dict[str, Any]:
    """Asked of the program itself, so that loopdev never sees a token."""
    with tempfile.TemporaryDirectory() as empty:
        env = {**os.environ, **_ONE_REQUEST, **overrides}
        done = process.run([_program(), "auth", "status"], Path(empty), timeout=60, env=env)
    with suppress(ValueError, TypeError):
        return dict(json.loads(done.stdout))
    raise BadInput(f"Claude Code cannot say who is logged in: {done.tail}")
