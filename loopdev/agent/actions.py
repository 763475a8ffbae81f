"""The actions in a reply."""

import re
from dataclasses import dataclass
from itertools import groupby

from loopdev.errors import Rejected

MAX_ACTIONS = 10

_OPENING = re.compile(
    r"(?m)^[ \t]*<(?:(?P<short>read|search|list|run|move|delete)"
    r"|(?P<long>write|edit)\s+path=[\"']?(?P<path>[^\n>]*?)[\"']?\s*)>"
)
# What a model that is used to tools writes instead. It would otherwise pass for a final answer.
_FOREIGN = re.compile(
    r"(?m)^[ \t]*<(?:(?:\w+:)?(?:function_calls|invoke)|tool_(?:call|use)|bash|write|edit|read |run |move |delete )\b"
)


@dataclass(frozen=True)
class Action:
    kind: str
    target: str
    body: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.target}".strip()


@dataclass(frozen=True)
class ParsedReply:
    """A reply, and the `words` of it that are no action."""

    text: str
    words: str
    actions: tuple[Action, ...]


def parse(text: str) -> ParsedReply:
    """Raises Rejected."""
    actions, words, position = [], "", 0
    while opening := _OPENING.search(text, position):
        kind, words = opening["short"] or opening["long"], words + text[position : opening.start()]
        # A file may hold its own tag inside a line.
        closing = re.compile(f"</{kind}>" if opening["short"] else rf"(?m)^[ \t]*</{kind}>[ \t]*$")
        if not (end := closing.search(text, opening.end())):
            raise Rejected(
                f"<{kind}> is never closed. End it with </{kind}>"
                + (", on a line of its own" if opening["long"] else "")
            )
        inside, position = text[opening.end() : end.start()], end.end()
        if opening["short"]:
            actions.append(Action(kind, inside.strip()))
        else:
            actions.append(Action(kind, opening["path"].strip(), inside.removeprefix("\n")))
    words += text[position:]
    if foreign := _FOREIGN.search(words):
        raise Rejected(f"`{foreign[0].strip()}` starts no action here. Write actions exactly as they are described")
    if len(actions) > MAX_ACTIONS:
        raise Rejected(f"it has more than {MAX_ACTIONS} actions")
    once = tuple(action for action, _ in groupby(actions))  # a small model often writes its action twice
    return ParsedReply(text.strip(), re.sub(r"\n{3,}", "\n\n", words).strip(), once)
