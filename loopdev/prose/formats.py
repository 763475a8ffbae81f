"""The formats that a draft can be in: the parser for each, and what none of them can protect."""

import os
import re
from functools import lru_cache
from pathlib import Path

from loopdev.errors import BadInput
from loopdev.ledger.draft import Kind, Piece, Syntax
from loopdev.prose import definitions, latex, macros, markdown
from loopdev.prose.scan import Scan
from loopdev.prose.word import notation

MAX_LEGEND = 3000  # characters
KINDS: dict[str, Kind] = {
    **dict.fromkeys((".tex", ".ltx"), "latex"),
    **dict.fromkeys((".md", ".markdown", ".qmd", ".rmd"), "markdown"),
    **dict.fromkeys((".rst", ".rest"), "rst"),
    **dict.fromkeys((".txt", ".text"), "text"),
    ".docx": "word",
}
NAMES: dict[Kind, str] = {
    "latex": "LaTeX",
    "markdown": "Markdown",
    "rst": "reStructuredText",
    "text": "plain text",
    "word": "Word text",
}

_RENAME = "is {}, which is not protected in a text file. Rename the file to end in {}."
_CONVERT = "is {}, which loopdev cannot protect. Convert the file to Markdown."
# By kind, the signs of markup that its parser would take for prose.
_FOREIGN: dict[Kind, dict[str, str]] = {
    "text": {
        r"^\\(?:documentclass\b|begin\{document\}|(?:input|include)\{)": _RENAME.format("LaTeX", ".tex"),
        r"^[ \t]*\.\. (?:[\w:-]+::|_[^\n:]+:)(?:\s|$)|(?<!\w):[a-z:]+:`[^`]+`": _RENAME.format(
            "reStructuredText", ".rst"
        ),
        r"^(?:```|:::+ *[{\w]|\{\{[<%])": _RENAME.format("Markdown", ".md"),
        r"(?i)^#\+begin_\w+": _CONVERT.format("Org"),
        r"^(?:\[source[,\]]|(?:include|image)::\S+\[)": _CONVERT.format("AsciiDoc"),
        r"(?i)\A\s*<(?:!doctype|html|\?xml)\b": _CONVERT.format("HTML or XML"),
        r"\A\{\\rtf": _CONVERT.format("RTF"),
    },
    "latex": {
        r"^<<[^\n]*>>=": "begins a knitr or Sweave chunk, which loopdev cannot protect. Revise the .tex that it makes.",
        r"\\catcode\s*`?\\?.\s*=?\s*(?:[012]|14)\b": (
            "changes which characters are TeX's commands, braces or comments, so loopdev cannot tell its markup from "
            "its prose. Move that into a .sty file."
        ),
    },
}


@lru_cache(maxsize=2000)
def scan(syntax: Syntax | Kind, text: str) -> Scan:
    """Given only a kind, it knows nothing that the rest of the draft defines. Raises Rejected past a limit."""
    kind, defined, anchors = syntax if isinstance(syntax, Syntax) else Syntax(syntax)
    text = _with_newlines(text)
    match kind:
        case "latex":
            return latex.scan(text, defined)
        case "markdown":
            return markdown.scan(text, anchors)
        case "rst":
            from loopdev.prose import rst

            return rst.scan(text, anchors)
        case "text":
            return markdown.scan_plain(text)
        case "word":
            return notation.scan(text)


def is_frame(syntax: Syntax, piece: Piece) -> bool:
    """Whether it is outside the document's text, as a preamble or a list of references is."""
    seen = scan(syntax, piece.text)
    return bool(seen.fixed) or (seen.is_preamble and not piece.title)


def expanded(syntax: Syntax, text: str) -> str:
    """With each macro that cites, refers or states a number replaced by what it stands for."""
    return macros.expand(_with_newlines(text), syntax.macros).text


def legend(syntax: Syntax, text: str) -> str:
    """What a model must be told in order to read `text`, if anything."""
    if syntax.kind == "word":
        return notation.LEGEND
    used = definitions.needed([syntax.macros], _with_newlines(text))[:MAX_LEGEND]
    return used and f"The draft defines these commands. Use them as it does.\n{used}"


def _with_newlines(text: str) -> str:
    """In place of the line ends of an old Mac. Every position stays what it was."""
    return re.sub(r"\r(?!\n)", "\n", text)


def kind_of(path: Path) -> Kind:
    if os.fsencode(path).decode(errors="replace") != str(path):
        raise BadInput(f"the path {path} is not in UTF-8. Rename it.")
    if kind := KINDS.get(path.suffix.lower()) or ("text" if not path.suffix and os.path.isfile(path) else None):  # noqa: PTH113 - Path raises on a long name
        return kind
    raise BadInput(
        f"{path} is not a .tex, .md, .qmd, .Rmd, .rst, .docx or .txt file, so loopdev could not protect its markup. "
        'Type: loopdev write DRAFT "brief" --budget USD'
    )


def unprotected(kind: Kind, text: str, seen: Scan) -> tuple[int, str] | None:
    """Where the text has markup that its parser does not know, and the rest of a sentence that refuses it."""
    for sign, refusal in _FOREIGN.get(kind, {}).items():
        for match in re.finditer(sign, _with_newlines(text), re.MULTILINE):
            if not any(start <= match.start() < end for start, end in (*seen.held, *seen.fixed) if kind == "latex"):
                return match.start(), refusal
    return None
