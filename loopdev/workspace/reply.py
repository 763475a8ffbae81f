"""Finding the answer in a model's reply, among thinking, chatter and fences."""

import re
from dataclasses import dataclass

from loopdev.workspace.source import split_lines

_FENCE = re.compile(r"(?P<indent> *)(?P<mark>`{3,}|~{3,})[ \t]*(?P<info>[^`]*?)\s*")
_REPLACEMENT = re.compile(
    r"^<{5,9} SEARCH[ \t]*\n(?P<search>.*?)^={7}[ \t]*\n(?P<replace>.*?)^>{5,9} REPLACE[ \t]*$",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    language: str
    code: str


@dataclass(frozen=True)
class Replacement:
    search: str
    replace: str


def answer(text: str) -> str:
    """What follows the thinking. Some templates open it themselves, so only its end may be in the reply."""
    text = text.replace("\r\n", "\n")
    # Not a tag in quotes or inside a line of code: a reply may be about such tags.
    text = re.split(r"(?m)(?:^|(?<![\"'`]))</think(?:ing)?>(?=[ \t]*(?:$|```|\{))|^</think(?:ing)?>", text)[-1]
    return "" if re.match(r"\s*<think(?:ing)?>", text) else text


def blocks(text: str) -> list[Block]:
    """The fenced blocks that are closed. A fence inside a block, as in a docstring or a README, is its text."""
    found: list[Block] = []
    opening, body, depth = None, list[str](), 0
    for line in split_lines(text):
        fence = _FENCE.fullmatch(line)
        if opening is None:
            opening, body, depth = fence, [], 0
            continue
        if fence and fence["mark"].startswith(opening["mark"]) and len(fence["indent"]) < len(opening["indent"]) + 4:
            language = opening["info"].lower().partition(" ")[0].partition(":")[0]
            in_string = language.startswith("py") and any("".join(body).count(q * 3) % 2 for q in "\"'")
            if not in_string:
                depth += 1 if fence["info"] else -1
            if depth < 0:
                found.append(Block(language, "".join(part.removeprefix(opening["indent"]) for part in body)))
                opening = None
                continue
        body.append(line)
    return found


def replacements(text: str) -> list[Replacement]:
    if ">>>>> REPLACE" not in text:
        return []
    return [Replacement(match["search"], match["replace"]) for match in _REPLACEMENT.finditer(text)]
