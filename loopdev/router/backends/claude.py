"""Claude through claude-agent-sdk, held to one billable request per call."""

import asyncio
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends import claude_account
from loopdev.router.backends.claude_account import Account
from loopdev.router.backends.interface import Reply, Request, Terms, text_blocks
from loopdev.router.models import FABLE, HAIKU, OPUS, SONNET, Model
from loopdev.router.prices import Price, price_of
from loopdev.settings import Settings
from loopdev.workspace import watchdog

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions

    from loopdev.router.backends.claude_stream import Stream

# Left to itself the SDK retries, continues a cut reply and changes model, each time at a price.
_ONE_REQUEST = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_EXTRA_BODY": "{}",
    "CLAUDE_CODE_SKIP_MODEL_ACCESS_MEMORY": "1",  # on a cloud account it would try other models in the background
    "DISABLE_COMPACT": "1",
    "DISABLE_PROMPT_CACHING": "1",  # it would mark a message of its own that differs each time, so we set the mark
    "MAX_THINKING_TOKENS": "",
    # A Claude Code that started us leaves these, and they would tie ours to its session and its editor.
    **dict.fromkeys(("CLAUDECODE", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION_ID"), ""),
}
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_MAYBE_WITHOUT_FABLE = ("team", "enterprise", "unknown")  # a standard seat has none, and a premium one has
# A deployment's name need not say which model it serves. The dearest of each family costs this many times ours.
_OLDER = {HAIKU.name: "10", SONNET.name: "1.5", OPUS.name: "3.75", FABLE.name: "1.25"}


class Claude:
    def __init__(self, settings: Settings) -> None:
        self._wanted, self._prices = settings.claude_auth, settings.prices
        self._stall, self._timeout = settings.stall_timeout, settings.request_timeout

    def check(self, model: str) -> None:
        self.payer(model)

    def payer(self, model: str) -> str:
        account = self._account
        if "fable" in model and account.plan == "pro":
            return "your usage credits, which are real money: a Pro plan does not include it"
        if "fable" in model and account.plan in _MAYBE_WITHOUT_FABLE:
            return "your plan if that includes it, and otherwise by any usage credits, which are real money"
        return account.description

    def terms(self, model: str) -> Terms:
        account = self._account
        markup = account.markup if not (account.plan or self._price(model).is_own) else Decimal(1)
        if model not in account.deployment(model) and not self._price(model).is_own:
            markup *= Decimal(_OLDER[model])
        is_extra = "fable" in model and account.plan == "pro"
        reason = "costs usage credits on a Pro plan" if is_extra else ""
        return Terms(f"{account.identity} {_sdk_version()}", markup=markup, only_if_named=reason)

    def window(self, model: str) -> None:
        return None

    def load(self) -> None:
        import_module("loopdev.router.backends.claude_stream")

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
        return replace(reply, usd=self._bill(request.model, stream, reply.usage)) if reply.usage else reply

    @cached_property
    def _account(self) -> Account:
        return claude_account.find(self._wanted, _ONE_REQUEST)

    def _price(self, model: str) -> Price:
        return price_of(Model("claude", model), self._prices)

    def _bill(self, model: str, stream: "Stream", usage: Usage) -> Decimal | None:
        """None where a deployment has served a model of no known price."""
        account, price = self._account, self._price(model)
        if price.is_own:
            return price.cost(usage)
        if model not in account.deployment(model):
            try:
                price = self._price(stream.model)
            except BadInput:
                return None
        is_marked_up = account.cloud or (stream.region == "us" and not account.plan)
        return price.cost(usage) * (account.markup if is_marked_up else 1)

    def _options(
        self, request: Request, folder: str, mark: dict[str, str], log: Callable[[str], None]
    ) -> "ClaudeAgentOptions":
        from claude_agent_sdk import ClaudeAgentOptions

        account, settings = self._account, Path(folder, "settings.json")
        settings.write_text(json.dumps(account.settings))  # in a private folder, and not on a command line
        ours = (f"{name}: {value}" for name, value in request.headers.items())
        headers = {_HEADERS: "\n".join([*account.variable(_HEADERS).splitlines(), *ours])}
        limits = {
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_tokens),
            "CLAUDE_CODE_EFFORT_LEVEL": "",  # an inherited one would win over ours
            "API_TIMEOUT_MS": str(self._timeout * 1000),
            "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(self._stall * 1000),
            "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS": str(self._stall * 1000),
        }
        return ClaudeAgentOptions(
            model=account.deployment(request.model),
            system_prompt=request.system,
            tools=[],
            setting_sources=[],
            settings=str(settings) if account.settings else None,
            strict_mcp_config=True,
            verbatim_prompts=True,
            max_turns=1,
            max_budget_usd=1e-9,  # checked after each reply, so it ends the query at the first one
            effort=request.effort or "medium",
            include_partial_messages=True,
            cwd=folder,
            extra_args={"no-session-persistence": None, "debug-to-stderr": None},
            stderr=log,
            env={**account.env, **_ONE_REQUEST, **limits, **headers, **mark, "ANTHROPIC_LOG": "debug"},
        )


@cache
def _sdk_version() -> str:
    """An upgrade may open a model to the same account."""
    return version("claude-agent-sdk")
