"""Finding the answer in a model's reply, among thinking, chatter and fences."""

import re
from dataclasses import dataclass
from itertools import islice

from loopdev.workspace.source import split_lines

MAX_TAGS = 100  # that are each tried as the end of the thinking

_FENCE = re.compile(r"(?P<indent> *)(?P<mark>`{3,}|~{3,})[ \t]*(?P<info>[^`]*?)\s*")
_END_OF_THINKING = re.compile(r"(?m)(?:^|(?<![\"'`]))</think(?:ing)?>(?=[ \t]*(?:$|```|\{))|^</think(?:ing)?>")
_ENCLOSED = re.compile(r"(?ms)^<{5,9} SEARCH.*?^>{5,9} REPLACE|^[ \t]*<(write|edit|revised)\b[^\n>]*>.*?</\1>")


@dataclass(frozen=True)
class Block:
    """`span` is where it stands in the reply, with its fences."""

    language: str
    code: str
    span: range


def answer(text: str) -> str:
    """What follows the thinking. Some templates open it themselves, so only its end may be in the reply."""
    text, start = text.replace("\r\n", "\n"), 0
    for tag in islice(_END_OF_THINKING.finditer(text), MAX_TAGS):
        if not _is_content(text[start:], tag.start() - start):
            start = tag.end()
    return "" if re.match(r"\s*<think(?:ing)?>", text[start:]) else text[start:]


def blocks(text: str) -> list[Block]:
    """The fenced blocks that are closed. A fence inside a block, as in a docstring or a README, is its text."""
    return _scanned(text)[0]


def document(text: str) -> str | None:
    """The one fenced block of a reply that holds a document, whose own fences may look just like those around it."""
    lines = split_lines(text)
    fences = [(number, fence) for number, line in enumerate(lines) if (fence := _FENCE.fullmatch(line))]
    if len(fences) < 2:
        return None
    (first, opening), *inner, (last, closing) = fences
    inside = ""
    for _, fence in inner:
        if not inside:
            inside = fence["mark"]
        elif fence["mark"].startswith(inside):
            if fence["info"]:
                return None
            inside = ""
    if inside or closing["info"] or not closing["mark"].startswith(opening["mark"]):
        return None
    return "".join(line.removeprefix(opening["indent"]) for line in lines[first + 1 : last])


def _is_content(text: str, position: int) -> bool:
    """Whether that place is inside code, an edit or a draft. Only thinking leaves one of those open."""
    found, unclosed = _scanned(text)
    if any(position in block.span for block in found) and not unclosed:
        return True
    enclosing = (each for each in _ENCLOSED.finditer(text) if each.start() < position < each.end())
    return any(each[0].count(each[0].split()[0]) == 1 for each in enclosing)


def _scanned(text: str) -> tuple[list[Block], bool]:
    """Also whether a block is left open."""
    found: list[Block] = []
    opening, body, depth, start, position = None, list[str](), 0, 0, 0
    for line in split_lines(text):
        fence, position = _FENCE.fullmatch(line), position + len(line)
        if opening is None:
            opening, body, depth, start = fence, [], 0, position - len(line)
            continue
        if fence and fence["mark"].startswith(opening["mark"]) and len(fence["indent"]) < len(opening["indent"]) + 4:
            language = opening["info"].lower().partition(" ")[0].partition(":")[0]
            in_string = language.startswith("py") and any("".join(body).count(q * 3) % 2 for q in "\"'")
            if not in_string:
                depth += 1 if fence["info"] else -1
            if depth < 0:
                code = "".join(part.removeprefix(opening["indent"]) for part in body)
                found.append(Block(language, code, range(start, position)))
                opening = None
                continue
        body.append(line)
    return found, opening is not None
