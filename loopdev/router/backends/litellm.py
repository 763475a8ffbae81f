"""Every other provider, through litellm."""

import logging
import os
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from loopdev.errors import BadInput
from loopdev.ledger.events import Ending, Usage
from loopdev.router.backends.interface import Reply, Request, refusal, text_blocks
from loopdev.settings import Settings

# Without these, importing litellm fetches files from the internet and loads the nearest .env.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
# An empty account is a 429 at OpenAI, and a 400 at Anthropic.
_EMPTY = re.compile(r"(?i)insufficient_quota|exceeded your current quota|credit balance is too low")
_ENDINGS = {"stop": Ending.COMPLETE, "length": Ending.CUT, "content_filter": Ending.DECLINED}


class LiteLLM:
    may_cache = True  # some providers cache unasked

    def __init__(self, settings: Settings) -> None:
        self._endpoints, self._timeout = settings.endpoints, settings.request_timeout

    def check(self, model: str) -> None:
        try:
            self._litellm.get_llm_provider(model)
        except self._litellm.BadRequestError:
            raise BadInput(f"litellm knows no provider {model.partition('/')[0]!r}. Check the model's name") from None
        needs = self._litellm.validate_environment(model)
        if not needs["keys_in_environment"] and needs["missing_keys"] and f"litellm/{model}" not in self._endpoints:
            raise BadInput(f"litellm/{model} has no credentials. Set {' and '.join(needs['missing_keys'])}")

    def payer(self) -> str:
        return "the provider's API key in your environment"

    def window(self, model: str) -> None:
        return None

    def send(self, request: Request) -> Reply:
        endpoint = self._endpoints.get(f"litellm/{request.model}")
        keyless = endpoint and not self._litellm.validate_environment(request.model)["keys_in_environment"]
        messages = request.messages
        if request.cache and "claude" in request.model:  # other providers cache unasked
            messages[-1]["content"] = text_blocks([messages[-1]["content"]], cache=True)
        try:
            # Not streamed: litellm fills in the usage of a broken stream with an estimate of its own.
            response = self._litellm.completion(
                model=request.model,
                messages=messages,
                max_tokens=request.max_tokens,
                timeout=self._timeout,
                max_retries=0,
                num_retries=0,
                extra_headers=request.headers or None,
                api_base=endpoint,
                api_key="none" if keyless else None,
            )
            choice = response.choices[0]
        except self._litellm.ContextWindowExceededError as error:
            return Reply(Ending.TOO_LONG, str(error))
        except Exception as error:
            return _failure(error)
        return Reply(_ENDINGS.get(choice.finish_reason, Ending.CUT), choice.message.content or "", _usage(response))

    @cached_property
    def _litellm(self) -> Any:
        os.environ.update(_OFFLINE)
        try:
            import litellm
        except ImportError:
            raise BadInput("litellm is not installed. In loopdev's checkout, type: pip install '.[litellm]'") from None
        litellm.suppress_debug_info = True
        logging.getLogger("LiteLLM").setLevel(logging.ERROR)
        return litellm


def _failure(error: BaseException) -> Reply:
    """litellm calls a connection that was lost after billing a 500 too. Only what lies under its error tells."""
    import httpx

    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if any(isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout | ConnectionRefusedError) for cause in causes):
        return Reply(Ending.BUSY, str(error))
    # By name, since providers' libraries bring copies of httpx.
    answered: list[Any] = [cause for cause in causes if type(cause).__name__.endswith("HTTPStatusError")]
    status = answered[-1].response.status_code if answered else getattr(error, "status_code", None)
    if not answered and status not in (400, 401, 402, 403, 404, 413, 429):
        return Reply(Ending.BROKEN, str(error))
    refused = refusal(status or 0, str(error), answered[-1].response.headers.get("retry-after") if answered else None)
    return replace(refused, ending=Ending.DENIED) if _EMPTY.search(str(error)) else refused


def _usage(response: Any) -> Usage | None:
    usage = getattr(response, "usage", None)
    if not usage or not usage.prompt_tokens:
        return None
    read = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
    written = getattr(usage, "cache_creation_input_tokens", 0) or 0
    kinds = getattr(usage.prompt_tokens_details, "cache_creation_token_details", None)
    hour = getattr(kinds, "ephemeral_1h_input_tokens", 0) or 0
    # Some providers count thinking in the total only.
    output = max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens)
    return Usage(
        input=max(0, usage.prompt_tokens - read - written),
        output=output,
        cache_read=read,
        cache_write=written,
        cache_write_1h=hour,
    )
