"""Parts of a Python file, for the search index and for the coder's prompt."""

import re
from collections.abc import Iterator

from loopdev.languages.python.syntax import outline
from loopdev.workspace.source import Source, indent_of

# By its lines, not its syntax: that is ten times as quick, and a false name in a string does a search no harm.
_OPENING = re.compile(r"(?m)^([ \t]*)(class|def|async def) +(\w+)")


def passages(text: str) -> Iterator[tuple[str, str]]:
    """Each class's head, method and function, by its name. A function holds what is nested in it."""
    around: list[tuple[int, str, str]] = []
    name, start = "", 0
    for match in _OPENING.finditer(text):
        around = [each for each in around if each[0] < len(match[1])]
        if all(kind == "class" for _, kind, _ in around):
            yield name, text[start : match.start()]
            around.append((len(match[1]), match[2], match[3]))
            name, start = ".".join(each[2] for each in around), match.start()
    yield name, text[start:]


def names_used(code: str, owner: str) -> set[str]:
    members = (f"{owner}.{name}" for name in re.findall(r"(?:self|cls)\.(\w+)", code))
    return {*re.findall(r"(?<![\w.])\w+", code), *members}


def without_placeholder(text: str, name: str, shown: str) -> str:
    for each in outline.find(text, name):
        if isinstance(node := each.node, outline.Function) and outline.is_unwritten(node) and len(node.body) == 2:
            lines = [line.rstrip("\r\n") for line in Source(text).lines]
            head, body = lines[node.lineno - 1 : node.body[1].lineno - 1], lines[node.lineno - 1 : node.end_lineno]
            shown = shown.replace("\n".join(body), "\n".join(head).rstrip(), 1)
    return shown


def opening(text: str, name: str) -> str:
    """It ends inside the body, or a small model would close the block there. A token brings its own last space."""
    found = outline.find(text, name)
    if len(found) != 1 or not isinstance(node := found[0].node, outline.Function):
        return ""
    lines, first = Source(text).lines, outline.span(node.body[0])
    head = lines[found[0].lines.start - 1 : (first.stop if outline.docstring(node) else first.start) - 1]
    indent = indent_of(lines[first.start - 1]).removesuffix(" ")
    return "".join(head).replace("\r", "").rstrip() + f"\n{indent}" if first.start > node.lineno else ""
