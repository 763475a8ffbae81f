"""What one query of the SDK amounts to. Only its structured messages are believed, never a reply's words."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any

import claude_agent_sdk as sdk

from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends.interface import Reply, refusal

STARTING = 10  # seconds for the SDK's program to start

_ENDINGS = {"end_turn": Ending.COMPLETE, "max_tokens": Ending.CUT, "refusal": Ending.DECLINED}
_RETRY_AFTER = re.compile(r' {2,8}"retry-after": "([^"]{1,40})",?\s*')
_UNREACHED = re.compile(r"ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|FailedToOpenSocket")


@dataclass
class Stream:
    texts: list[str] = field(default_factory=list)
    streamed: bool = False
    cached_for_an_hour: int = 0
    error: str = ""
    resets_at: float | None = None
    retry_after: str | None = None
    result: sdk.ResultMessage | None = None

    def logged(self, line: str) -> None:
        """The SDK passes on no header. Its debug log shows them, with credentials masked, and only this one is kept."""
        if match := _RETRY_AFTER.fullmatch(line):
            self.retry_after = match[1]

    async def read(
        self, content: list[dict[str, Any]], options: sdk.ClaudeAgentOptions, stall: float, timeout: float
    ) -> Reply:
        async def messages() -> AsyncIterator[dict[str, Any]]:
            yield {"type": "user", "message": {"role": "user", "content": content}, "parent_tool_use_id": None}

        failure, began = "the SDK gave no result", asyncio.get_running_loop().time()
        try:
            async with asyncio.timeout(STARTING + stall) as limit:
                async for message in sdk.query(prompt=messages(), options=options):
                    self._take(message)
                    if self.streamed:  # from here on the SDK notices a stall itself
                        limit.reschedule(began + STARTING + timeout)
        except TimeoutError:
            failure = "no reply came in time"
        except Exception as error:  # a good call ends in one too, since it trips the budget
            failure = str(error) or type(error).__name__
        return self._reply(self.result) if self.result else Reply(Ending.BROKEN, failure)

    def _take(self, message: Any) -> None:
        if isinstance(message, sdk.StreamEvent):
            self.streamed = True
            written = (message.event.get("message", {}).get("usage") or {}).get("cache_creation") or {}
            self.cached_for_an_hour += written.get("ephemeral_1h_input_tokens") or 0
        elif isinstance(message, sdk.AssistantMessage) and message.error:
            self.error = message.error
        elif isinstance(message, sdk.AssistantMessage):
            self.texts += [block.text for block in message.content if isinstance(block, sdk.TextBlock)]
        elif isinstance(message, sdk.RateLimitEvent) and message.rate_limit_info.status == "rejected":
            self.resets_at = message.rate_limit_info.resets_at  # a passing overload comes with none
        elif isinstance(message, sdk.ResultMessage):
            self.result = message

    def _reply(self, result: sdk.ResultMessage) -> Reply:
        """Only the stop reason tells a whole reply from a dropped one, whose text can look complete."""
        if result.stop_reason in _ENDINGS and result.model_usage:
            counts = result.model_usage.values()
            usage = Usage(
                input=sum(count["inputTokens"] for count in counts),
                output=sum(count["outputTokens"] for count in counts),
                cache_read=sum(count["cacheReadInputTokens"] for count in counts),
                cache_write=sum(count["cacheCreationInputTokens"] for count in counts),
                cache_write_1h=self.cached_for_an_hour,
            )
            return Reply(_ENDINGS[result.stop_reason], "".join(self.texts), usage)
        message = result.result or "the stream was dropped"
        if self.streamed or not result.api_error_status:
            return Reply(Ending.BUSY if not self.streamed and _UNREACHED.search(message) else Ending.BROKEN, message)
        if self.resets_at:
            return Reply(Ending.LIMITED, "your subscription has reached its limit", not_before=self.resets_at)
        refused = refusal(result.api_error_status, message, self.retry_after)
        return (
            replace(refused, ending=Ending.DENIED)
            if self.error in ("billing_error", "authentication_failed")
            else refused
        )
