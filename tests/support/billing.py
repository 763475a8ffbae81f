"""What Anthropic would charge for a request, with its prompt cache."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

BYTES_PER_TOKEN = 3
LEAST_CACHED = 1024  # tokens: a shorter prefix is silently not cached
LOOKBACK = 20  # blocks before a breakpoint in which an earlier one is found
# Dollars per million tokens: input, output, cache read, cache write.
PRICES = {
    "fable": (8, 40, 0.2, 10),
    "opus": (4, 20, 0.2, 5),
    "sonnet": (2, 10, 0.1, 2.5),
    "haiku": (0.1, 0.5, 0.01, 0.125),
}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def cost(model: str, usage: dict[str, int]) -> float:
    prices = next(prices for name, prices in PRICES.items() if name in model)
    return sum(usage.get(count, 0) * price for count, price in zip(_COUNTS, prices, strict=True)) / 1e6


@dataclass
class PromptCache:
    """Nothing in it expires, since a relayed reply takes far longer than a model's."""

    written: set[str] = field(default_factory=set)

    def usage(self, body: dict[str, Any], tokens_in: int) -> dict[str, int]:
        """How the request's input divides into plain tokens, cache reads and cache writes."""
        digest, size, prefixes, breakpoints = (
            hashlib.sha256(f"{body['model']}{body.get('output_config')}".encode()),
            0,
            [],
            [],
        )
        for block in _blocks(body):
            text = json.dumps(_unmarked(block), ensure_ascii=False, separators=(",", ":")).encode()
            digest.update(text)
            size += len(text)
            prefixes.append((digest.hexdigest(), min(tokens_in, size // BYTES_PER_TOKEN)))
            if _is_marked(block) and prefixes[-1][1] >= LEAST_CACHED:
                breakpoints.append(len(prefixes))
        near = (prefix for end in breakpoints for prefix in prefixes[max(0, end - LOOKBACK) : end])
        read = max((tokens for key, tokens in near if key in self.written), default=0)
        cached = prefixes[breakpoints[-1] - 1][1] if breakpoints else 0
        self.written |= {prefixes[end - 1][0] for end in breakpoints}
        return {
            "input_tokens": tokens_in - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
        }


def _blocks(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from body.get("tools") or ()
    for content in (body.get("system", ""), *(message["content"] for message in body["messages"])):
        yield from _listed(content)


def _listed(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _is_marked(block: dict[str, Any]) -> bool:
    return "cache_control" in block or any(map(_is_marked, _listed(block.get("content", []))))


def _unmarked(block: dict[str, Any]) -> dict[str, Any]:
    inner = {"content": [_unmarked(each) for each in _listed(block["content"])]} if "content" in block else {}
    return {key: value for key, value in sorted({**block, **inner}.items()) if key != "cache_control"}
