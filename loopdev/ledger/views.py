"""Markdown from a ledger. Users' and models' words stay text in it."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from loopdev.currency import dollars
from loopdev.wording import counted


def text(value: object) -> str:
    """No HTML and no remote image."""
    return str(value).replace("<", "&lt;").replace("![", "!\\[")


def cell(value: object) -> str:
    """Nor a broken table row."""
    return text(" ".join(str(value).split())).replace("|", "\\|")


def inert(value: object) -> str:
    """For a forge: nor a link, a mention of somebody, or a command to a bot. A span of code is inert as it is."""
    parts = re.split(r"((?<![`\\])`[^`|<]+`(?!`))", " ".join(str(value).split()))
    return "".join(
        part if index % 2 else re.sub(r"[][\\`|]", r"\\\g<0>", part).replace("<", "&lt;").replace("@", "@\u200b")
        for index, part in enumerate(parts)
    )


# Each is the backslashes that are there, and the character that needs one more.
_INLINE = re.compile(r"(\\*)(<(?=[A-Za-z/!?])|(?<=[!\\])\[)")
_HEADING = re.compile(r"(?m)^(\\*)(#)")


def editable(value: object) -> str:
    """For a file that a person edits: no HTML, image or heading, by backslashes that can be taken out again."""
    return _HEADING.sub(r"\1\1\\\2", _INLINE.sub(r"\1\1\\\2", str(value).strip()))


def editable_line(value: object) -> str:
    return _INLINE.sub(r"\1\1\\\2", " ".join(str(value).split()))


def as_written(text: str) -> str:
    for markup in (_HEADING, _INLINE):
        text = markup.sub(lambda match: match[1][: len(match[1]) // 2] + match[2], text)
    return text.strip()


templates = Environment(
    loader=PackageLoader("loopdev.ledger"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    autoescape=lambda name: ".html" in (name or ""),
)
templates.filters |= {each.__name__: each for each in (counted, dollars, text, cell, inert, editable, editable_line)}


def render(name: str, **values: object) -> str:
    return templates.get_template(f"{name}.j2").render(**values).strip()
