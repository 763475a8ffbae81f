"""Markdown from a ledger. Users' and models' words stay text in it."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from loopdev.money import dollars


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


templates = Environment(
    loader=PackageLoader("loopdev.ledger"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    autoescape=lambda name: ".html" in (name or ""),
)
templates.filters |= {"dollars": dollars, "text": text, "cell": cell, "inert": inert}


def render(name: str, **values: object) -> str:
    return templates.get_template(f"{name}.j2").render(**values).strip()
